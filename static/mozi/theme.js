// A classic script in the head, so that the first paint already has the right colours.
(() => {
  const KEY = "adminTheme"; // where the admin's theme keeps "light", "dark" or "auto", so one choice serves both
  const system = matchMedia("(prefers-color-scheme: dark)");
  const apply = () => {
    const chosen = localStorage.getItem(KEY) ?? "auto";
    document.documentElement.dataset.theme = chosen !== "auto" ? chosen : system.matches ? "dark" : "light";
  };
  system.addEventListener("change", apply);
  addEventListener("storage", apply);
  addEventListener("click", (event) => {
    if (!event.target.closest?.("[data-switch-theme]")) return;
    const dark = document.documentElement.dataset.theme !== "dark";
    // Switching back to the system's choice follows the system again.
    localStorage.setItem(KEY, dark === system.matches ? "auto" : dark ? "dark" : "light");
    apply();
  });
  apply();
})();
