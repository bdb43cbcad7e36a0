import { currentCredential, schemesOf } from "./credentials.js";
import { h, mount, redraw } from "./dom.js";
import { change, openFromAddress, openSignIn, session, signOut, start } from "./session.js";
import { agentView } from "./views/agent.js";
import { conversationView } from "./views/conversation.js";
import { inspectorView } from "./views/inspector.js";
import { button, switcher } from "./views/parts.js";
import { signInView } from "./views/sign-in.js";

function page() {
  document.title = session.card ? `${session.card.name} · A2A console` : "A2A console";
  return [
    h("header", { class: "top" },
      h("img", { src: "console/icon.svg", alt: "", width: 26, height: 26 }),
      h("h1", null, session.card?.name ?? "A2A console"),
      session.card && h("span", { class: "product" }, "A2A console"),
      account()),
    h("nav", { class: "panes" }, switcher("Pane", ["Agent", "Conversation", "Inspector"], session.pane, (pane) => change({ pane }))),
    h("div", { class: "columns", "data-pane": session.pane },
      h("aside", { class: "agent", "aria-label": "Agent" }, session.card && agentView()),
      h("main", null, centre()),
      h("aside", { class: "inspector", "aria-label": "Inspector" }, inspectorView())),
  ];
}

function account() {
  if (currentCredential() && session.admitted) return button("Sign out", signOut);
  return schemesOf(session.card).length > 0 && !session.signIn && button("Sign in", () => openSignIn());
}

function centre() {
  if (session.signIn) return signInView();
  if (session.problem) return h("div", { class: "blank" }, h("h2", null, "The console cannot start"), h("p", { role: "alert" }, session.problem), button("Try again", start));
  return session.admitted && conversationView();
}

mount(document.getElementById("console"), page);
addEventListener("popstate", () => session.admitted && openFromAddress());
setInterval(() => session.conversation.running && redraw(), 100); // A running task's clock moves between events.
start();
