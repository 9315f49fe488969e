"use strict";

const byId = (id) => document.getElementById(id);
const { selection, file, command, rows, passages } = JSON.parse(byId("data").textContent);
const VERDICTS = ["right", "wrong", "skip"];

// One item for each answer, so that two tabs, or the page of a log that has grown, share progress.
const keyOf = (row) => JSON.stringify(["uqconf", selection, row.id, row.digest]);
const labels = new Map();
let at = 0;
let raw = false;

function stored(action) {
  try {
    action(localStorage);
  } catch {
    byId("forgetful").hidden = false;
  }
}

function recall() {
  stored((storage) => {
    for (const row of rows) {
      const label = storage.getItem(keyOf(row));
      if (VERDICTS.includes(label)) labels.set(row, label);
    }
  });
}

function firstOpen() {
  const open = rows.findIndex((row) => !labels.has(row));
  return open < 0 ? rows.length : open;
}

function element(tag, text, className = "text") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function showRow(row) {
  byId("earlier").hidden = !row.history.length;
  byId("history").replaceChildren(
    ...row.history.flatMap(([role, text]) => [element("b", role, ""), element("p", text)]),
  );
  byId("question").textContent = row.question || "(none was recorded)";
  // The only markup that is parsed. The Markdown renderer escaped every tag in the answer.
  if (raw) byId("answer").replaceChildren(element("pre", row.answer));
  else byId("answer").innerHTML = row.html;
  byId("raw").setAttribute("aria-pressed", raw);
  byId("expected").hidden = !row.references.length;
  byId("references").replaceChildren(...row.references.map((text) => element("li", text)));
  byId("context").replaceChildren(...row.context.map((i) => element("li", passages[i])));
  byId("no-context").hidden = row.context.length > 0;
  byId("no-context").textContent = row.retrieved ? "Retrieval found nothing." : "None was recorded.";
}

function show() {
  const row = rows[at];
  byId("row").hidden = !row;
  byId("done").hidden = Boolean(row);
  if (row) showRow(row);
  const given = [...labels.values()];
  const count = (verdict) => given.filter((label) => label === verdict).length;
  byId("tally").textContent =
    `${count("right")} right · ${count("wrong")} wrong · ${count("skip")} skipped`;
  byId("place").textContent = `${Math.min(at + 1, rows.length)} of ${rows.length}`;
  Object.assign(byId("progress"), { max: rows.length, value: labels.size });
  for (const verdict of VERDICTS) {
    byId(verdict).disabled = !row;
    byId(verdict).setAttribute("aria-pressed", labels.get(row) === verdict);
  }
  byId("back").disabled = at === 0;
  // No answer can be passed over unrecorded, or the labelled ones would be no random sample.
  byId("forward").disabled = !labels.has(row);
  byId("save").disabled = !labels.size;
}

function go(place) {
  at = place;
  show();
  for (const id of ["row", "exchange", "sources"]) byId(id).scrollTop = 0;
}

function judge(verdict) {
  labels.set(rows[at], verdict);
  stored((storage) => storage.setItem(keyOf(rows[at]), verdict));
  go(firstOpen());
}

function save() {
  const lines = rows
    .filter((row) => labels.has(row))
    .map((row) => ({ id: row.id, label: labels.get(row), selection, digest: row.digest }))
    .map((line) => `${JSON.stringify(line)}\n`);
  const href = URL.createObjectURL(new Blob(lines, { type: "application/x-ndjson" }));
  Object.assign(document.createElement("a"), { href, download: file }).click();
}

const ACTIONS = {
  ...Object.fromEntries(VERDICTS.map((verdict) => [verdict, () => judge(verdict)])),
  back: () => go(at - 1),
  forward: () => go(at + 1),
  raw: () => {
    raw = !raw;
    show();
  },
  save,
};
const KEYS = { r: "right", w: "wrong", s: "skip", t: "raw", arrowleft: "back", arrowright: "forward" };

for (const [id, action] of Object.entries(ACTIONS)) {
  byId(id).addEventListener("click", (event) => {
    // After a click of the mouse, Space should scroll, and not give the next answer that label.
    if (event.detail) event.currentTarget.blur();
    action();
  });
}

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const chord = event.ctrlKey || event.metaKey;
  const id = chord ? key === "s" && "save" : !event.altKey && KEYS[key];
  if (!id) return;
  event.preventDefault();
  // A key that is held down must not label answers unread.
  if (!event.repeat || key.startsWith("arrow")) byId(id).click();
});

addEventListener("storage", () => {
  recall();
  show();
});

byId("worst").hidden = selection !== "worst";
byId("command").textContent = command;
recall();
go(firstOpen());
