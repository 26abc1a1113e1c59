// Keeps the status page of a watch current.

const EVERY_MS = 500;

function showFeed(feed, number) {
  const [line, picture] = [byId(`feed${number}`), byId(`picture${number}`)];
  const unusable = feed.usable ? "" : " No model can use this picture: it is blank, or at the wrong scale.";
  line.textContent = feed.live
    ? `Live at ${feed.size_px.join(" × ")}. Position: ${feed.position}. Findings since the start: ${feed.findings}.${unusable}`
    : `Not live: ${feed.problem}.`;
  line.className = feed.live && feed.usable ? "" : "alert";
  picture.hidden = !feed.live;
  if (feed.live && picture.complete) picture.src = `picture/${number}.jpg?${Date.now()}`;
}

function show({ feeds, findings, webhook }) {
  const live = feeds.filter((feed) => feed.live).length;
  byId("headline").textContent = `Feeds live: ${live} of ${feeds.length}. Findings: ${localNumber(findings)}.`;
  byId("webhook").textContent = webhook?.problem ? `The webhook ${webhook.problem}. Events waiting: ${webhook.waiting}.` : "";
  byId("webhook").className = webhook?.problem ? "alert" : "";
  feeds.forEach(showFeed);
}

async function refresh() {
  try {
    if (!document.hidden) show(await (await fetch("state")).json());
  } catch {
    byId("headline").textContent = "The watch does not answer. What is shown is old.";
  }
  setTimeout(refresh, EVERY_MS);
}

show(data);
refresh();
