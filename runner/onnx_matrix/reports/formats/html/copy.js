// Buttons that copy a command or a workaround.

/** Returns the block of text with a Copy button beside it. */
function copyable(words) {
  const button = html("button", { class: "copy", "aria-live": "polite" }, "Copy");
  button.addEventListener("click", async () => {
    getSelection().selectAllChildren(words);
    try {
      await navigator.clipboard.writeText(words.textContent);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected"; // a page that is not served over HTTPS may have no clipboard
    }
  });
  button.addEventListener("blur", () => (button.textContent = "Copy"));
  return html("div", { class: "copyable" }, words, button);
}

function addCopyButtons() {
  for (const words of document.querySelectorAll("pre.command")) words.replaceWith(copyable(words.cloneNode(true)));
}
