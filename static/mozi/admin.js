// The admin's theme builds its tabs, menus and filters from elements that only a mouse can work, and leaves
// some controls unnamed. This gives them to the keyboard and to screen readers.
(() => {
  const names = document.currentScript.dataset;
  const each = (selector, change) => document.querySelectorAll(selector).forEach(change);

  function mend() {
    each("[x-on\\:click]:not(a[href], button, [tabindex], :empty)", (control) => {
      Object.assign(control, { tabIndex: 0, role: "button" });
      control.addEventListener("keydown", (event) => {
        if (event.target !== control || !["Enter", " "].includes(event.key)) return;
        event.preventDefault();
        control.click();
      });
    });
    // An icon is a ligature, whose text would be read out.
    each(".material-symbols-outlined:not([aria-hidden], [aria-label])", (icon) => {
      const holder = icon.closest("a, button, [role=button], [title]");
      const name = icon.textContent.trim();
      if (holder?.textContent.trim() === name) {
        holder.ariaLabel ??= holder.title || names[name];
        if (!holder.matches("a, button, [role]")) holder.role = "img";
      }
      if (holder !== icon) icon.ariaHidden = true;
    });
    each("td[class*=field-] :is(input, select, textarea):not([aria-label], [type=hidden])", (field) => {
      const [, name] = field.closest("td").className.match(/\bfield-(\w+)/);
      field.ariaLabel = field.closest("table").querySelector(`th.column-${name} span span`)?.textContent.trim();
    });
    each("select + .select2 :is(input, [role=combobox], [role=textbox]):not([aria-label])", (part) => {
      const select = part.closest(".select2").previousElementSibling;
      part.ariaLabel = select.ariaLabel ?? select.labels[0]?.textContent.trim();
      part.removeAttribute("aria-labelledby");
    });
    each("th:not(:has(input))", (cell) => !cell.textContent.trim() && (cell.role = "cell"));
    each("#changelist-filter h3", (heading) => (heading.ariaLevel = 2));
    each(".help-tooltip", (icon) => (icon.role = "img"));
    // Every box that scrolls claims to be the region "scrollable content".
    each(".simplebar-content-wrapper[role]", (box) => Object.assign(box, { role: null, ariaLabel: null }));
  }

  document.getElementById("main").role = "main";
  each("#nav-sidebar-inner", (menu) => (menu.ariaLabel = names.menu));
  new MutationObserver(mend).observe(document.body, { childList: true, subtree: true });
  mend();
})();
