// The console page. Ids and reasons are other people's text: they go in through textContent only.

import { Bridge } from "./sigcapture.js";
import { collector, sign } from "./signing.js";
import { SCREEN, Surface, signatureOf } from "./surface.js";

const $ = (id) => document.getElementById(id);
const VERDICTS = { accept: "Accepted", reject: "Rejected", retry: "Sign again" };
const SOURCES = { pad: "from the pad", caller: "from this screen", replay: "from a recording" };
const REFRESH_MILLISECONDS = 2000;

let bridge, watching, session, listed;
let pads = [];
let chosenByHand = false;
const surface = new Surface($("paper"), showMeters);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function say(text, tone = "") {
  $("prompt").textContent = text;
  $("prompt").dataset.tone = tone;
}

function complain(error) {
  if (error.name === "AbortError") return say("Cancelled");
  say(error.message.replace(/^./, (letter) => letter.toUpperCase()), "error");
}

function showMeters() {
  const { rate, trail } = surface;
  $("rate").textContent = rate ? Math.round(rate) : "–";
  $("samples").textContent = trail.samples.length.toLocaleString("en");
  $("lost").textContent = trail.lost;
  $("lost").classList.toggle("bad", trail.lost > 0);
}

function choose(pad) {
  surface.choose(pad);
  $("paper").classList.toggle("writable", pad === SCREEN);
  showPads();
}

function showPads() {
  const all = [...pads, SCREEN];
  const state = JSON.stringify([all, surface.pad.id]);
  if (state === listed) return;
  listed = state;
  const rows = all.map((pad) => {
    const size = `${Math.round(pad.width)} × ${Math.round(pad.height)}${pad.scale_known ? " mm" : ""}`;
    const abilities = ["pressure", "hover", "screen"].filter((ability) => pad[ability]);
    const detail = pad.detail ?? [size, `${Math.round(pad.rate)} Hz`, ...abilities].join(" · ");
    const radio = element("input", { type: "radio", name: "pad", checked: pad.id === surface.pad.id });
    radio.onchange = () => {
      chosenByHand = true;
      choose(pad);
    };
    const text = [element("strong", {}, pad.name), element("small", {}, detail)];
    return element("label", { className: "pad", title: pad.id }, radio, element("span", {}, ...text));
  });
  $("pads").replaceChildren(...rows);
}

async function refresh() {
  if (!bridge || document.hidden) return watching?.abort();
  try {
    pads = (await bridge.devices()).filter((device) => device.source === "pad");
    $("health").textContent = `${pads.length || "No"} pad${pads.length > 1 ? "s" : ""} connected`;
    $("health").dataset.tone = pads.length ? "good" : "";
    watch();
  } catch (error) {
    if (error.name === "Unauthorized") return askForToken("That token is not right.");
    pads = [];
    $("health").textContent = error.message;
    $("health").dataset.tone = "error";
  }
  const gone = surface.pad.source === "pad" && !pads.some((pad) => pad.id === surface.pad.id);
  const better = surface.pad === SCREEN && pads.length && !chosenByHand;
  if (!session && (gone || better)) choose(pads[0] ?? SCREEN);
  showPads();
}

async function watch() {
  if (watching) return;
  watching = new AbortController();
  try {
    for await (const batch of bridge.stream("Watch", "{}", watching.signal)) {
      if (!batch.samples.length && !batch.withheld) surface.wipe(batch.device);
      surface.add(batch);
      document.body.dataset.watching = "";
    }
  } catch (error) {
    if (error.name === "PermissionDenied") askForToken("The console needs the admin token.");
  }
  watching = null;
}

async function listSigners() {
  const { signers } = await bridge.call("ListSigners", { limit: 1000 });
  $("signers").replaceChildren(...signers.map(({ signer }) => new Option(signer, signer)));
  return signers;
}

function guide() {
  let setAside = "";
  return ({ step, done, needed, reason }) => {
    if (step === "waiting" || step === "cleared") surface.wipe();
    if (step === "retry") setAside = `Set aside: ${reason}. `;
    if (step === "captured") setAside = "";
    if (step === "waiting") {
      say(needed ? `${setAside}Sign as you usually do: ${done + 1} of ${needed}` : "Please sign", "ask");
    }
    if (needed) {
      const dot = (_, index) => element("i", { className: index < done ? "done" : "" });
      $("steps").replaceChildren(...Array.from({ length: needed }, dot));
    }
  };
}

/** Runs one session at a time, with the controls to match. */
async function run(start, finished) {
  if (session) return;
  $("result").hidden = true;
  document.body.dataset.busy = "";
  $("controls").disabled = surface.holding = true;
  try {
    session = start();
    const result = await session.result;
    await finished(result);
  } catch (error) {
    complain(error);
  } finally {
    session = null;
    delete document.body.dataset.busy;
    $("controls").disabled = surface.holding = false;
    $("steps").replaceChildren();
  }
}

async function showVerdict(signer, { reply, signature }) {
  say(reply.locked_seconds ? `${signer} is locked for ${Math.round(reply.locked_seconds)} s` : "Ready");
  $("result").dataset.verdict = reply.verdict;
  $("verdict").textContent = VERDICTS[reply.verdict];
  $("reason").textContent = reply.reason;
  $("score").textContent = reply.score.toFixed(2);
  $("bar").style.width = `${reply.score * 100}%`;
  $("source").textContent = `${signer}, ${SOURCES[reply.source]}`;
  $("comparison").hidden = true;
  $("result").hidden = false;
  if (reply.verdict === "retry") return;
  const { svg } = await bridge.call("Compare", { signer, signature });
  URL.revokeObjectURL($("comparison").src);
  $("comparison").src = URL.createObjectURL(new Blob([svg], { type: "image/svg+xml" }));
  $("comparison").hidden = false;
}

/** The signer's id, with the surface on something that can be signed on. */
function prepare() {
  if (surface.pad.source === "replay") choose(pads[0] ?? SCREEN);
  return $("signer").reportValidity() && $("signer").value;
}

$("enroll").onclick = () => {
  const signer = prepare();
  if (!signer) return;
  const replace = [...$("signers").options].some((option) => option.value === signer);
  if (replace && !confirm(`Replace the references of ${signer}?`)) return;
  run(
    () => sign(bridge, surface, "Enroll", { signer, replace }, guide()),
    async ({ reply }) => {
      await listSigners();
      say(`${signer} is enrolled with ${reply.references} references`, "good");
    },
  );
};

$("verify").onclick = () => {
  const signer = prepare();
  if (!signer) return;
  run(
    () => sign(bridge, surface, "Verify", { signer }, guide()),
    (result) => showVerdict(signer, result),
  );
};

function replay(file) {
  const signer = $("signer").value;
  const stop = new AbortController();
  async function play() {
    say(`Replaying ${file.name}`, "ask");
    const { samples, follow } = collector(() => {});
    const query = new URLSearchParams(signer ? { signer } : {});
    for await (const reply of bridge.stream(`Replay?${query}`, file, stop.signal)) {
      if (reply.replaying) choose(reply.replaying);
      else if (reply.progress) follow(reply.progress);
      else return { reply, signature: signatureOf(samples, surface.pad) };
    }
    throw new Error("the replay was cut short");
  }
  run(
    () => ({ result: play(), cancel: () => stop.abort() }),
    (result) => (signer ? showVerdict(signer, result) : say(`Replayed ${file.name}`, "good")),
  );
}

$("recording").onchange = ({ target }) => {
  if (target.files.length) replay(target.files[0]);
  target.value = "";
};
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    event.preventDefault();
    $("drop").classList.toggle("over", type === "dragover");
    if (type === "drop" && event.dataTransfer.files.length) replay(event.dataTransfer.files[0]);
  });
}

$("done").onclick = () => session?.finish?.().catch(complain);
$("clear").onclick = () => (session ? session.clear?.().catch(complain) : surface.wipe());
$("cancel").onclick = () => session?.cancel();

function askForToken(why) {
  bridge = null;
  sessionStorage.removeItem("token");
  $("why").textContent = why;
  if (!$("login").open) $("login").showModal();
}

async function connect() {
  const offered = new URLSearchParams(location.hash.slice(1)).get("token") || $("token").value.trim();
  history.replaceState(null, "", "/");
  $("token").value = "";
  if (offered) sessionStorage.token = offered;
  if (!sessionStorage.token) return askForToken("");
  if ($("login").open) $("login").close();
  bridge = new Bridge(sessionStorage.token);
  await refresh();
  if (bridge) listSigners().catch(complain);
}

$("login").onsubmit = (event) => {
  event.preventDefault();
  connect();
};
$("login").oncancel = (event) => event.preventDefault();
addEventListener("hashchange", connect);
document.addEventListener("visibilitychange", refresh);
setInterval(refresh, REFRESH_MILLISECONDS);
choose(SCREEN);
connect();
