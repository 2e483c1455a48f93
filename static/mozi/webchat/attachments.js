// Files and pictures as they appear in messages.
import { h, icon, openDialog, setup, sizeOf } from "./dom.js";

export const attachmentUrl = (file) => `/api/attachments/${file.id}`;
export const isPicture = (file) => setup.pictureTypes.includes(file.media_type);

/** A dialog with what can be shown of a file, and a button to download it. */
export function showFile(url, name, shown) {
  const download = h("a.button", { href: url, download: name }, icon("down"), gettext("Download"));
  openDialog(name, shown, h("div.row.choices", {}, download));
}

export const showPicture = (url, name) => showFile(url, name, h("img.enlarged", { src: url, alt: name }));

export function picture(url, name) {
  const image = h("img", { src: url, alt: name, loading: "lazy" });
  return h("button.picture", { type: "button", title: name, onclick: () => showPicture(url, name) }, image);
}

export const fileLabel = (name, note) => h("span.file-label", {}, h("span.clipped", {}, name), h("small", {}, note));

export function attachmentsOf(message) {
  const shown = message.parts
    .filter((part) => part.type === "file")
    .map((file) =>
      isPicture(file)
        ? picture(attachmentUrl(file), file.name)
        : h("a.chip", { href: attachmentUrl(file), download: file.name }, icon("file"), fileLabel(file.name, sizeOf(file.size))),
    );
  return shown.length ? h("div.attachments", {}, shown) : null;
}
