// The card that asks for an approval, and the list of all that wait for this person.
import { api, get } from "./api.js";
import { argumentList, codeBlock } from "./code.js";
import { $, arrange, fold, format, h, icon, openDialog, report, timeOf } from "./dom.js";

const list = h("div.approvals");
const none = h("p.empty", {}, gettext("Nothing is waiting for you."));
let cards = new Map();

function request({ arguments: values, preview }) {
  if (!/^@@ /m.test(preview)) return [argumentList(values), preview && codeBlock(preview, "diff", { label: gettext("Preview") })].filter(Boolean);
  return [
    codeBlock(preview, "diff", { label: gettext("Changes") }),
    h("details.all-arguments", {}, h("summary", {}, gettext("All arguments")), argumentList(values)),
  ];
}

export function approvalCard(approval) {
  const heading = h("div.approval-heading", {}, icon("shield"));
  heading.append(h("b", {}, format(gettext("%(requester)s asks to run %(tool)s"), approval)), h("small", {}, `#${approval.id}`));
  const choices = h("fieldset.row");
  const choice = (selector, label, answer) => {
    const onclick = async (event) => {
      if (event.detail > 1) return; // the second click of a double one may land on the next card
      choices.disabled = true;
      await api("POST", `approvals/${approval.id}`, answer).catch(report);
      choices.disabled = false;
      dispatchEvent(new Event("decided"));
    };
    choices.append(h(selector, { onclick }, label));
  };
  choice("button.primary", gettext("Approve"), { approve: true });
  if (approval.can_remember) choice("button", gettext("Always in this conversation"), { approve: true, remember: true });
  choice("button.danger", gettext("Decline"), { approve: false });
  choices.append(h("small", {}, format(gettext("Expires %(time)s"), { time: timeOf(approval.expires_at) })));
  return h("div.approval", { role: "group", "aria-label": gettext("Approval") }, heading, request(approval), choices);
}

export function decidedApproval(approval) {
  const outcome = { approved: gettext("Approved"), denied: gettext("Declined"), expired: gettext("Expired") };
  const heading = [icon("shield"), h("b", {}, outcome[approval.state]), h("span.clipped", {}, approval.tool)];
  return fold("", heading, () => request(approval));
}

export async function refreshApprovals() {
  const { items, count } = await get("approvals");
  cards = new Map(items.map((approval) => [approval.id, cards.get(approval.id) ?? approvalCard(approval)]));
  arrange(list, count ? [...cards.values()] : [none]);
  $("open-approvals").hidden = !count;
  $("approval-count").textContent = count;
  return count;
}

$("open-approvals").addEventListener("click", () => openDialog(gettext("Waiting for your approval"), list));
