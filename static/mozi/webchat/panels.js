// Showing and hiding the two side panels. On a narrow screen they cover the chat.
import { $, isComposing } from "./dom.js";

const narrow = matchMedia("(max-width: 800px)");

function keepFocusInSight() {
  $("chat").inert = narrow.matches && ($("app").dataset.sidebar === "open" || !$("files").hidden);
}

export function setSidebar(open) {
  $("app").dataset.sidebar = open ? "open" : "closed";
  if (!narrow.matches) localStorage.setItem("sidebar", $("app").dataset.sidebar);
  keepFocusInSight();
}

export function setFiles(open) {
  $("files").hidden = !open;
  $("toggle-files").ariaExpanded = open;
  keepFocusInSight();
}

export function uncoverChat() {
  if (!narrow.matches) return;
  setSidebar(false);
  setFiles(false);
}

const onClick = (id, change, focusId) =>
  $(id).addEventListener("click", () => {
    change();
    $(focusId).focus();
  });
onClick("open-sidebar", () => setSidebar(true), "close-sidebar");
onClick("close-sidebar", () => setSidebar(false), "open-sidebar");
onClick("close-files", () => setFiles(false), "toggle-files");
onClick("toggle-files", () => setFiles($("files").hidden), "close-files");
$("scrim").addEventListener("click", uncoverChat);
$("skip").addEventListener("click", (event) => {
  event.preventDefault();
  uncoverChat();
  $("text").focus();
});
addEventListener("keydown", (event) => {
  if (event.key !== "Escape" || event.defaultPrevented || isComposing(event) || $("dialog").open) return;
  if ($("files").contains(event.target)) $("close-files").click();
  else if ($("chat").inert) $("close-sidebar").click();
});

const fitScreen = () => setSidebar(!narrow.matches && localStorage.getItem("sidebar") !== "closed");
narrow.addEventListener("change", fitScreen);
fitScreen();
