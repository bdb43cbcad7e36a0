// What the console knows of the agent and of the user, and the actions that change it.

import { call, getCard, omitCookies } from "./client.js";
import { Conversation } from "./conversation.js";
import { credentialFor, currentCredential, keepCredential, schemesOf, useCredential } from "./credentials.js";
import { focus, redraw } from "./dom.js";
import { savedConversations } from "./storage.js";
import { Task } from "./task.js";
import { forgetTimelines } from "./timeline.js";

const pageSize = 25;
const maxRemembered = 20;

export const session = {
  card: null,
  // admitted is false until the sidecar has taken the user's credentials, or needs none.
  admitted: false,
  // signIn is null, or the open form: { scheme, problem }.
  signIn: null,
  problem: "",
  listed: new Map(),
  // morePages holds the parameters for each list that has a next page.
  morePages: [],
  listProblem: "",
  conversation: newConversation(""),
  skillID: "",
  // pane is the column that a narrow screen shows, and tab is the inspector's.
  pane: "Conversation",
  tab: "Timeline",
  curlVersion: "1.0",
};

export const hasTasks = () => session.card?.capabilities.streaming;

// The sidecar has an extended card exactly when it authenticates callers.
export const knowsCaller = () => session.card?.capabilities.extendedAgentCard;

// A skill tagged "default" only stands in for an agent that lists none.
export const skills = () => session.card?.skills.filter((skill) => skill.id !== "chat" || !skill.tags.includes("default")) ?? [];

export function change(fields) {
  Object.assign(session, fields);
  redraw();
}

export async function start() {
  try {
    change({ card: await getCard(), problem: "" });
    if (schemesOf(session.card).some((scheme) => scheme.kind === "basic")) omitCookies();
    await enter();
  } catch (error) {
    if (!askToSignIn(error)) change({ problem: error.message });
  }
}

async function enter() {
  if (knowsCaller()) session.card = await call("GetExtendedAgentCard", {});
  change({ admitted: true, signIn: null });
  focus("#message");
  const { draft } = session.conversation;
  openFromAddress();
  session.conversation.draft = draft;
  listTasks();
}

export function openSignIn(problem = "") {
  change({ signIn: { scheme: schemesOf(session.card)[0], problem }, pane: "Conversation" });
  focus(".sign-in input");
}

function askToSignIn(error) {
  const refused = error.status === 401 || (error.status === 403 && currentCredential());
  if (!refused || !schemesOf(session.card).length) return false;
  if (!session.signIn) openSignIn(currentCredential() ? `Refused: ${error.message}` : "");
  useCredential(null);
  keepCredential();
  session.admitted = false;
  return true;
}

export async function signIn(user, secret) {
  const form = session.signIn;
  useCredential(credentialFor(form.scheme, user, secret));
  try {
    await enter();
    keepCredential();
  } catch (error) {
    useCredential(null);
    form.problem = error.transient ? error.message : `Refused: ${error.message}`;
    redraw();
  }
}

export function signOut() {
  useCredential(null);
  keepCredential();
  forgetTimelines();
  history.replaceState(null, "", location.pathname);
  location.reload();
}

// The address names the open conversation and task, so that a reload and Back both work.
export const addressOf = (task) => `#${new URLSearchParams({ context: task.contextId, task: task.id })}`;

export function openFromAddress() {
  const address = new URLSearchParams(hasTasks() ? location.hash.slice(1) : "");
  session.conversation.close();
  const conversation = newConversation(address.get("context") ?? "");
  conversation.selectedID = address.get("task") ?? "";
  change({ conversation, pane: "Conversation" });
  if (conversation.id) conversation.load();
}

export function openTask(task) {
  if (location.hash !== addressOf(task)) history.pushState(null, "", addressOf(task));
  if (session.conversation.tasks.includes(task)) session.conversation.selectedID = task.id;
  else openFromAddress();
  redraw(() => document.querySelector(".task.selected")?.scrollIntoView({ block: "nearest" }));
}

export function startConversation() {
  if (location.hash) history.pushState(null, "", location.pathname);
  openFromAddress();
  focus("#message");
}

function newConversation(id) {
  return new Conversation(id, {
    onError: askToSignIn,
    onTask(task) {
      if (!hasTasks()) return;
      session.listed.set(task.id, task);
      if (!id) history.replaceState(null, "", addressOf(task));
      if (!knowsCaller()) savedConversations.write([...new Set([task.contextId, ...(savedConversations.read() ?? [])])].slice(0, maxRemembered));
    },
  });
}

export function send() {
  const { conversation } = session;
  if (conversation.busy || !conversation.draft.trim()) return;
  const skill = skills().find(({ id }) => id === session.skillID);
  const field = skill?.tags.slice(1).includes("backend") ? "backend_id" : "agent_id";
  conversation.send(skill && { [field]: skill.id }, hasTasks());
  redraw(() => document.querySelector("[data-follow]")?.scrollTo(0, Number.MAX_SAFE_INTEGER));
}

// Anonymous callers share one scope, so the sidecar lists for them only by conversation.
export function listTasks() {
  if (!hasTasks()) return;
  const lists = knowsCaller() ? [{}] : (savedConversations.read() ?? []).map((contextId) => ({ contextId }));
  return listPages(lists, new Map());
}

export const listMore = () => listPages(session.morePages, session.listed);

async function listPages(lists, listed) {
  const morePages = [];
  try {
    for (const params of lists) {
      const page = await call("ListTasks", { ...params, pageSize });
      for (const snapshot of page.tasks ?? []) listed.set(snapshot.id, new Task(snapshot));
      if (page.nextPageToken) morePages.push({ ...params, pageToken: page.nextPageToken });
    }
    for (const task of session.conversation.tasks) listed.set(task.id, task); // These are live.
    change({ listed, morePages, listProblem: "" });
  } catch (error) {
    if (!askToSignIn(error)) change({ listProblem: error.message });
  }
}
