// One finding at a time. A decision counts only for a finding that has been on the screen long enough to be seen.

const SETTLE_MS = 300;
const POLL_MS = 1500;
const LIST_REACH = 60;
const modelFindings = unpack(data.findings);
const colours = new Map(data.colours);
const colourOf = (finding) => colours.get(finding.class_name) ?? "#ffffff";
const map = data.map && new ReviewMap(data.map, modelFindings, colourOf, goTo);
let state, decided, findings, current, approvalsVersion;
let isSettled = false;
let isSaving = false;

function take(newState) {
  state = newState;
  link.version = state.version;
  decided = new Map(state.decisions.map((decision) => [decision.id, decision]));
  const patches = unpack(state.patches);
  findings = [...modelFindings, ...patches];
  map?.showDecisions(decided);
  map?.showPatches(patches);
}

const isPatch = (finding) => finding.review === "drawn";
const withId = (id) => findings.find((finding) => finding.id === id);
const rowOf = (finding) => findings.findIndex((each) => each.id === finding?.id);

function nextUndecided() {
  const after = rowOf(current);
  const isOpen = (finding) => !decided.has(finding.id) && !isPatch(finding);
  return findings.find((finding, row) => row > after && isOpen(finding)) ?? findings.find(isOpen);
}

function described(finding) {
  const decision = decided.get(finding.id);
  if (!decision?.class_name) return isPatch(finding) ? "drawn" : (decision?.verdict ?? "unreviewed");
  const isDiagnosis = !decision.is_other && !data.looked_for.includes(decision.class_name);
  return `renamed to ${decision.class_name}${isDiagnosis ? `, and still treated as ${finding.class_name}` : ""}`;
}

// What was typed for one finding is saved before the page leaves it.
async function goTo(finding) {
  if (isSaving || (hasUnsavedNote() && !(await saveNote()))) return;
  arriveAt(finding);
  show();
}

function arriveAt(finding) {
  if (finding && finding.id === current?.id) return;
  current = finding;
  isSettled = false;
  naming(false);
  if (!finding) return;
  // New elements, so that the last finding's pictures are never seen under this one's name.
  const images = ["outlined", "plain"].map((kind) => element("img", { id: kind, alt: byId(kind).alt, src: `${kind}/${finding.id}` }));
  byId("pictures").replaceChildren(...images);
  const settle = () => setTimeout(() => images[0].isConnected && ((isSettled = true), showControls()), SETTLE_MS);
  images[0].decode().then(settle, settle);
  fillNote();
  map?.point(finding, groupsOf(finding).filter((group) => group.rings));
  const next = nextUndecided();
  if (next) new Image().src = `outlined/${next.id}`;
}

function groupsOf(finding) {
  return data.groups.filter((group) => group.ids.includes(finding.id));
}

function showControls() {
  byId("deciding").disabled = isSaving || !isSettled;
  byId("files").textContent = state.is_up_to_date ? "The report and the files are up to date" : "The report and the files are not yet up to date";
}

function show() {
  showControls();
  byId("tally").textContent = `${localNumber(decided.size)} of ${localNumber(modelFindings.length)} decided`;
  Object.assign(byId("progress"), { max: modelFindings.length || 1, value: decided.size });
  byId("done").hidden = !modelFindings.length || decided.size < modelFindings.length;
  byId("finding").hidden = !current;
  if (!current) return byId("list").replaceChildren();
  const facts = [
    current.area_m2 && measure(current.area_m2, "m²"),
    current.looks && `the model is ${percent(current.confidence)} sure that it is there`,
    current.source + (current.best_seen_s === null ? "" : ` at ${clock(current.best_seen_s)}`),
    current.causes_to_check && `Causes to check: ${current.causes_to_check}`,
  ];
  byId("name").textContent = `#${current.id} ${current.class_name}`;
  byId("verdict").textContent = described(current);
  byId("facts").textContent = facts.filter(Boolean).join(" · ");
  byId("deciding").hidden = isPatch(current);
  byId("remove").hidden = !isPatch(current);
  byId("groups").replaceChildren(...groupsOf(current).map(groupRow));
  byId("classes").replaceChildren(
    ...state.classes.map((name, n) => element("button", { onclick: once(() => rename(name)) }, n < 9 && element("kbd", {}, String(n + 1)), ` ${name}`)),
  );
  showList();
}

// Only the findings around the current one are listed, so that the page stays quick with many thousands.
function showList() {
  const first = Math.max(rowOf(current) - LIST_REACH, 0);
  const rows = findings.slice(first, first + 2 * LIST_REACH).map((finding) => {
    const properties = { ariaCurrent: String(finding.id === current.id), onclick: () => goTo(finding) };
    const verdict = element("span", { className: "soft" }, decided.get(finding.id)?.verdict ?? (isPatch(finding) ? "drawn" : ""));
    return element("button", properties, swatch(colourOf(finding)), `#${finding.id} ${finding.class_name}`, verdict);
  });
  byId("list").replaceChildren(...rows);
  byId("list").scrollTop = rows[rowOf(current) - first].offsetTop - 60;
}

function groupRow(group) {
  const left = group.ids.filter((id) => !decided.has(id)).length;
  const button = (verb, verdict) => {
    const onclick = once(() => decide("decide-all", { ids: group.ids, verdict }, () => `${left} ${verdict} in ${group.name}`));
    return element("button", { disabled: !left, onclick }, `${verb} all ${localNumber(left)}`);
  };
  const name = element("span", { className: "soft" }, `Undecided in ${group.name}`);
  return element("div", { className: `row ${group.rings ? "zone" : "field"}` }, name, button("Accept", "accepted"), group.rings && button("Reject", "rejected"));
}

// The second click of a double click would be for the next finding.
function once(action) {
  return (event) => event.detail < 2 && action();
}

function complain(text) {
  Object.assign(byId("problem"), { hidden: !text, textContent: text });
}

// Gives the server's answer, or nothing if the change was not saved.
async function change(path, body) {
  if (isSaving) return null;
  isSaving = true;
  showControls();
  try {
    const answer = await link.call(path, body);
    take(answer.state);
    complain("");
    return answer;
  } catch (error) {
    complain(`Not saved: ${error.message}`);
    if (error instanceof BehindError) await catchUp().catch(() => null);
    return null;
  } finally {
    isSaving = false;
    if (rowOf(current) < 0) arriveAt(findings[0]);
    show();
  }
}

async function catchUp() {
  const isUntouched = !hasUnsavedNote();
  take(await link.call("state"));
  if (rowOf(current) < 0) arriveAt(findings[0]);
  else if (isUntouched) fillNote();
}

async function decide(path, body, words) {
  if (!isSettled || isPatch(current) || (hasUnsavedNote() && !(await saveNote())) || !(await change(path, body))) return;
  byId("saved").textContent = `Saved: ${words()}`;
  arriveAt(nextUndecided() ?? current);
  show();
}

function judge(verdict, more = {}) {
  const finding = current;
  return finding && decide("decide", { id: finding.id, verdict, ...more }, () => `#${finding.id} ${described(finding)}`);
}

function rename(name, isOther = state.decisions.some((each) => each.is_other && each.class_name === name)) {
  return name && judge("renamed", { class_name: name, is_other: isOther });
}

async function undo() {
  const { undone } = (await change("undo", {})) ?? {};
  if (!undone) return;
  byId("saved").textContent = undone.length ? `Undone: ${undone.length > 1 ? `${undone.length} decisions` : `#${undone[0]}`}` : "There is nothing to undo.";
  if (undone.length) goTo(withId(undone.at(-1)));
}

function naming(isOn) {
  byId("naming").hidden = !isOn;
  byId("naming").reset();
  if (isOn) byId("class").focus();
  else if (byId("naming").contains(document.activeElement)) document.activeElement.blur();
}

function fillNote() {
  const { note, lab_result: labResult, photo } = state.notes[current.id] ?? {};
  byId("note").defaultValue = note ?? "";
  byId("lab").defaultValue = labResult ?? "";
  byId("noting").reset();
  Object.assign(byId("photo-link"), { hidden: !photo, href: `files/${photo}` });
}

function hasUnsavedNote() {
  return Boolean(current) && (byId("photo").files.length > 0 || ["note", "lab"].some((id) => byId(id).value !== byId(id).defaultValue));
}

function form(values) {
  const body = new FormData();
  for (const [name, value] of Object.entries(values)) if (value !== undefined) body.append(name, value);
  return body;
}

async function saveNote() {
  const answer = await change("note", form({ id: current.id, note: byId("note").value, lab_result: byId("lab").value, photo: byId("photo").files[0] }));
  if (answer) {
    byId("saved").textContent = `Saved: the note on #${current.id}`;
    fillNote();
  }
  return answer;
}

// A prescription that rests on no finding is approved here, since no decision on a finding can do that.
async function showApprovals() {
  approvalsVersion = state.version;
  const { approvals } = await link.call("approvals");
  byId("approvals").replaceChildren(...approvals.map(createApprovalRow));
}

function createApprovalRow({ key, title, classes, is_approved: isApproved }) {
  const text = isApproved ? `${title} is approved: there is no ${classes}.` : `${title} is a draft, since it rests on no finding.`;
  const onclick = once(async () => (await change("approve", { key, is_approved: !isApproved })) && showApprovals());
  const button = element("button", { onclick }, isApproved ? "Withdraw the approval" : `Approve: I have checked that there is no ${classes}`);
  return element("p", { className: isApproved ? "row" : "row alert" }, element("span", {}, text), button);
}

async function poll() {
  try {
    const { version, is_up_to_date: isUpToDate } = await link.call("status");
    if (!isSaving && version > state.version) {
      await catchUp();
      complain("The review was changed in another tab. This page now shows it as it stands.");
      show();
    } else if (version === state.version) state.is_up_to_date = isUpToDate;
    showControls();
    if (state.is_up_to_date && approvalsVersion !== state.version) await showApprovals();
    setTimeout(poll, POLL_MS);
  } catch (error) {
    complain(error.message);
    byId("files").textContent = "The review has ended";
  }
}

function onSubmit(id, action) {
  byId(id).onsubmit = (event) => {
    event.preventDefault();
    action();
  };
}

const move = (step) => findings[rowOf(current) + step] && goTo(findings[rowOf(current) + step]);
const actions = {
  accept: () => judge("accepted"),
  reject: () => judge("rejected"),
  undo,
  new: () => isSettled && !isPatch(current) && naming(true),
  remove: () => isSettled && change("remove-patch", { id: current.id }),
};
const KEYS = { a: actions.accept, r: actions.reject, u: undo, n: actions.new, arrowleft: () => move(-1), arrowright: () => move(1) };

for (const [id, action] of Object.entries(actions)) byId(id).onclick = once(action);
byId("back").onclick = KEYS.arrowleft;
byId("skip").onclick = KEYS.arrowright;
onSubmit("naming", async () => {
  await rename(byId("class").value, byId("other").checked);
  if (byId("problem").hidden) naming(false);
});
onSubmit("noting", saveNote);
onSubmit("going", () => {
  const finding = withId(Number(byId("number").value.replace("#", "")));
  complain(finding ? "" : `There is no finding ${byId("number").value}.`);
  byId("number").blur();
  if (finding) goTo(finding);
});
byId("observations").onchange = async ({ target }) => {
  const answer = await change("observations", form({ file: target.files[0] }));
  if (answer) byId("saved").textContent = `Saved: ${localNumber(answer.added)} new observations`;
  target.value = "";
};
if (map) {
  byId("patch-class").append(...data.drawable.map((name) => new Option(spoken(name), name)));
  byId("draw").disabled = !data.drawable.length;
  byId("draw").onclick = () => map.setDrawing(true);
  byId("cancel").onclick = () => map.setDrawing(false);
  byId("finish").onclick = async () => {
    const answer = await change("draw", { class_name: byId("patch-class").value, corners_m: map.cornersM });
    if (!answer) return;
    map.setDrawing(false);
    byId("saved").textContent = `Saved: patch #${answer.id}`;
    goTo(withId(answer.id));
  };
}
addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (key === "escape") naming(false);
  const isHeld = event.repeat && !key.startsWith("arrow");
  const isTyping = event.target.matches("input, select") || !byId("naming").hidden || map?.corners;
  if (isTyping || isHeld || event.ctrlKey || event.metaKey || event.altKey) return;
  const action = /^[1-9]$/.test(key) ? () => rename(state.classes[key - 1]) : KEYS[key];
  if (action) {
    event.preventDefault();
    action();
  }
});
addEventListener("beforeunload", (event) => hasUnsavedNote() && event.preventDefault());

take(data.state);
arriveAt(nextUndecided() ?? findings[0]);
show();
setTimeout(poll, POLL_MS);
