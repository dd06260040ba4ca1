// A browser till: a guest's signature goes on the receipt, and an account holder's is verified.
// docs/web.md says how to run it.

const BRIDGE = "http://127.0.0.1:5990";

const $ = (id) => document.getElementById(id);
const say = (text) => ($("status").textContent = text);

async function pay() {
  const { Bridge, InkView } = await import(`${BRIDGE}/sigcapture.js`);
  // A real till would get its token from its own server, once the cashier has logged in.
  sessionStorage.token ||= prompt("Paste the content of till.token")?.trim() ?? "";
  const bridge = new Bridge(sessionStorage.token);
  const [pad] = await bridge.devices();
  if (!pad) return say("No signature pad is connected.");

  const view = new InkView($("ink"), pad);
  const options = {
    device: pad.id,
    prompt: "Total 15.50",
    onProgress(progress) {
      if (progress.step === "waiting") say("Please sign on the pad.");
      view.follow(progress);
    },
  };
  const account = $("account").value;
  const session = account
    ? bridge.verify(account, options)
    : bridge.capture({ ...options, format: "svg" });
  $("done").onclick = session.finish;
  $("clear").onclick = session.clear;
  $("cancel").onclick = session.cancel;
  $("signing").hidden = false;

  const { verdict, reason, file } = await session.result;
  if (verdict === "retry") return say(`Please sign again: ${reason}.`);
  if (account && verdict !== "accept") {
    return say("The signature does not match. Ask for another proof.");
  }
  if (file) {
    $("receipt").src = URL.createObjectURL(file);
    $("receipt").hidden = false;
  }
  say("Paid. Thank you.");
}

$("pay").onclick = async () => {
  $("pay").hidden = $("receipt").hidden = true;
  say("");
  try {
    await pay();
  } catch (error) {
    if (error.name === "Unauthorized") delete sessionStorage.token;
    say(error.name === "AbortError" ? "Cancelled." : `Not paid: ${error.message}.`);
  }
  $("pay").hidden = false;
  $("signing").hidden = true;
};
