// The bot and the mode: those of the open conversation, or those that a new one will get.
import { $, format, report, setup } from "./dom.js";

const BOT_KEY = `bot.${setup.person}`;
const botNamed = (name) => setup.bots.find((bot) => bot.name === name);
let conversation = null;

export const chosen = { bot: (botNamed(localStorage.getItem(BOT_KEY)) ?? setup.bots[0])?.name, mode: "default" };

export function showChoices(opened) {
  // "New conversation" stays with the bot that was being talked to.
  if (!opened && botNamed(conversation?.details?.bot)) chosen.bot = conversation.details.bot;
  chosen.mode = "default";
  conversation = opened;
  opened?.addEventListener("stored", draw);
  draw();
}

function draw() {
  const { bot, mode } = conversation?.details ?? chosen;
  for (const radio of document.getElementsByName("bot")) Object.assign(radio, { checked: radio.value === bot, disabled: Boolean(conversation) });
  Object.assign($("bot-name"), { textContent: bot ?? "", hidden: !conversation?.details });
  $("text").placeholder = bot ? format(gettext("Message %(bot)s, or type / for commands"), { bot }) : "";
  $("dock").hidden = !conversation && !bot;

  const modes = botNamed(bot)?.modes ?? [mode];
  const select = $("mode");
  if (`${modes}` !== `${[...select.options].map((option) => option.value)}`) {
    select.replaceChildren(...modes.map((value) => new Option(setup.modes[value], value)));
  }
  // An admin may have narrowed the modes since this one was set.
  select.value = $("mode-picker").dataset.mode = modes.includes(mode) ? mode : modes.at(-1);
  $("mode-picker").title = setup.modes[select.value];
  $("mode-name").textContent = setup.modes[select.value].split(/[:：]/)[0];
}

$("bots")?.addEventListener("change", ({ target }) => {
  localStorage.setItem(BOT_KEY, (chosen.bot = target.value));
  if (!botNamed(chosen.bot).modes.includes(chosen.mode)) chosen.mode = "default";
  draw();
});
$("mode").addEventListener("change", async ({ target }) => {
  if (conversation) await conversation.change({ mode: target.value }).catch(report);
  else chosen.mode = target.value;
  draw();
});
