import { focus, h, redraw } from "../dom.js";
import { change, hasTasks, openTask, send, session, skills } from "../session.js";
import { textOf } from "../task.js";
import { badge, button, duration, folded, note, problem } from "./parts.js";

export function conversationView() {
  const { conversation } = session;
  const last = conversation.tasks.at(-1);
  return [
    h("div", { class: "transcript", "data-follow": "", tabindex: 0, role: "region", "aria-label": "Conversation" },
      conversation.earlierPage && button("Show earlier tasks", () => conversation.loadEarlier(), { class: "quiet", disabled: conversation.busy }),
      conversation.tasks.map(taskView),
      !last && !conversation.busy && h("div", { class: "blank" },
        h("h2", null, `Talk to ${session.card.name}`),
        h("p", null, "What you send is an ordinary A2A call. The inspector shows its milestones, its raw events, and the same call as curl.")),
      conversation.busy && !conversation.running && typing()),
    // A screen reader hears each outcome once, rather than every chunk.
    h("p", { class: "unseen", role: "status" }, last && (last.running ? "The agent is working." : `${last.state}: ${saidLast(last).slice(0, 1000)}`)),
    composer(conversation),
  ];
}

const typing = () => h("div", { class: "typing", "aria-hidden": true }, h("i"), h("i"), h("i"));

const answerOf = (task) => [...task.artifacts.values()].flat();

const saidLast = (task) => textOf(task.status.message) || textOf({ parts: answerOf(task) });

function taskView(task) {
  const statusText = textOf(task.status.message);
  // A question comes both as the answer's text and as the status.
  const parts = answerOf(task).filter((part) => part.text !== "" && part.text !== statusText);
  return h("article", { key: task.id, class: task === session.conversation.selected ? "task selected" : "task" },
    task.history.map((message) => h("div", { class: message.role === "ROLE_USER" ? "said user" : "said" }, message.parts.map(partView))),
    h("div", { key: "answer", class: "said answer" },
      parts.filter((part) => part.text).map(partView),
      statusText && h("div", { key: "status", class: "callout", "data-state": task.state },
        h("p", null, statusText),
        task.state === "failed" && note("The cause is in the sidecar's log, under the task's id:", h("code", null, task.id))),
      parts.filter((part) => !part.text).map(partView),
      task.running && parts.length === 0 && typing()),
    hasTasks() && footer(task));
}

// A file's address is shown and not linked: it is the agent's text like any other.
function partView(part) {
  if (part.text !== undefined) return h("p", null, part.text);
  if (part.data !== undefined) return folded("Data", part, { class: "attachment" });
  return folded(["File ", part.filename ?? part.url ?? part.mediaType], part, { class: "attachment" });
}

function footer(task) {
  const { conversation } = session;
  const { timeline } = task;
  const spent = timeline.turns.reduce((sum, turn) => sum + timeline.lengthOf(turn), 0);
  const inspect = () => {
    openTask(task);
    change({ pane: "Inspector", tab: "Timeline" });
  };
  const cancel = () => {
    conversation.cancel(task);
    focus("#message");
  };
  return h("footer", { key: "footer" },
    badge(task.state),
    spent > 0 && h("span", { class: "spent" }, duration(spent)),
    task.running && (conversation.reconnecting ? h("span", null, "Reconnecting…") : h("code", null, timeline.milestone)),
    button("Timeline", inspect, { class: "quiet" }),
    (task.running || task.paused) && button("Cancel", cancel, { class: "quiet danger" }));
}

function composer(conversation) {
  const { asking } = conversation;
  const onsubmit = (event) => {
    event.preventDefault();
    send();
    focus("#message");
  };
  const onkeydown = (event) => {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) onsubmit(event);
  };
  const oninput = (event) => {
    conversation.draft = event.target.value;
    redraw();
  };
  return h("form", { class: "composer", onsubmit },
    problem(conversation.problem),
    h("div", { class: "field" },
      h("textarea", { id: "message", rows: 1, "aria-label": "Message", placeholder: asking ? "Answer the agent" : "Send a message", value: conversation.draft, oninput, onkeydown }),
      h("div", { class: "controls" },
        asking ? h("span", null, "Your answer continues the task.") : skillPicker(),
        h("span", { class: "keys" }, "Shift+Enter for a new line"),
        h("button", { class: "primary", disabled: conversation.busy || !conversation.draft.trim() }, asking ? "Answer" : "Send"))));
}

function skillPicker() {
  return skills().length > 0 && h("div", { class: "picker" },
    h("label", { for: "skill" }, "Skill"),
    h("select", { id: "skill", value: session.skillID, onchange: (event) => change({ skillID: event.target.value }) },
      h("option", { value: "" }, "Default"),
      skills().map((skill) => h("option", { value: skill.id }, skill.name))));
}
