// Asks only for what the chosen provider needs.
const presets = JSON.parse(document.getElementById("presets").textContent);
const form = document.forms[0];
const { preset, api_key: key, base_url: address, model } = form.elements;
const defaults = document.getElementById("defaults");
const button = form.querySelector("button");
const buttonLabel = button.textContent;
let expanded = Boolean(address.value || model.value || form.querySelector(".alert"));

function show() {
  const chosen = presets[preset.value];
  const brief = !expanded && chosen.needs_key && Boolean(chosen.base_url && chosen.model);
  key.required = chosen.needs_key;
  key.placeholder = chosen.needs_key ? "" : gettext("Only if your server asks for one");
  address.required = !chosen.base_url;
  address.placeholder = chosen.base_url || "https://example.com/v1";
  model.placeholder = chosen.model || gettext("The first one that the provider lists");
  address.parentElement.hidden = model.parentElement.hidden = brief;
  defaults.hidden = !brief;
  defaults.firstChild.textContent = interpolate(gettext("Uses %(model)s at %(base_url)s."), chosen, true);
}

preset.addEventListener("change", () => {
  // A key must not go to another provider's address.
  address.value = model.value = "";
  expanded = false;
  show();
});
defaults.querySelector("a").addEventListener("click", (event) => {
  event.preventDefault();
  expanded = true;
  show();
  address.focus();
});
form.addEventListener("submit", () => Object.assign(button, { disabled: true, textContent: gettext("Trying it…") }));
addEventListener("pageshow", () => Object.assign(button, { disabled: false, textContent: buttonLabel }));
show();
