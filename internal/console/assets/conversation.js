import { call, newUUID, stream, TASK_NOT_FOUND, UNSUPPORTED_OPERATION } from "./client.js";
import { redraw } from "./dom.js";
import { exchangeAsTask, Task } from "./task.js";

const pageSize = 50;
const reconnectDelay = 1500;

// Conversation is the open context: its tasks, and the one stream that follows them.
// Its turns run in order, so one stream is enough, and a browser allows only six.
export class Conversation {
  tasks = [];
  selectedID = "";
  // earlierPage is the token for tasks that are not loaded yet.
  earlierPage = "";
  draft = "";
  problem = "";
  busy = false;
  reconnecting = false;

  #closed = new AbortController();
  #hooks;
  #unconfirmed;

  // hooks has onTask(task), for a task that is new here, and onError(error).
  constructor(id, hooks) {
    this.id = id;
    this.#hooks = hooks;
  }

  get selected() {
    return this.#find(this.selectedID) ?? this.tasks.at(-1);
  }

  get running() {
    return this.tasks.find((task) => task.state === "working") ?? this.tasks.find((task) => task.running);
  }

  // asking is the task that the next message answers, if any.
  get asking() {
    return [this.selected, this.tasks.at(-1)].find((task) => task?.paused);
  }

  close() {
    this.#closed.abort();
  }

  load() {
    return this.#occupy(async () => {
      do await this.#loadPage();
      while (this.selectedID && this.earlierPage && !this.#find(this.selectedID));
      if (!this.tasks.length) this.problem = "This conversation has no tasks. They may have expired.";
    });
  }

  loadEarlier() {
    return this.#occupy(() => this.#loadPage());
  }

  // send takes the draft. metadata picks the skill of a new task.
  send(metadata, streams) {
    const { asking, draft } = this;
    const content = { role: "ROLE_USER", parts: [{ text: draft }], contextId: this.id || undefined, ...(asking ? { taskId: asking.id } : { metadata }) };
    // A message that may have arrived keeps its id, so that sending it again is no second job.
    const fingerprint = JSON.stringify(content);
    if (this.#unconfirmed?.fingerprint !== fingerprint) this.#unconfirmed = { fingerprint, messageId: newUUID() };
    const message = { messageId: this.#unconfirmed.messageId, ...content };

    return this.#occupy(async () => {
      let task;
      this.draft = "";
      try {
        for await (const event of stream(streams ? "SendStreamingMessage" : "SendMessage", { message }, this.#closed.signal)) {
          this.#unconfirmed = undefined;
          task = event.message ? this.#add(exchangeAsTask(message, event.message)) : this.#apply(event, task);
          this.selectedID = event.task?.id ?? this.selectedID;
          if (!task.running) break;
        }
      } catch (error) {
        if (task && error.transient) return; // The task goes on, and is followed again.
        if (!error.transient) this.#unconfirmed = undefined;
        if (!task) this.draft = [draft, this.draft].filter(Boolean).join("\n");
        if (error.code === TASK_NOT_FOUND) asking?.lose();
        if (!asking || error.code !== UNSUPPORTED_OPERATION) throw error;
        await this.#refresh(asking);
        this.problem = "The question is no longer open, so your answer was not taken.";
      }
    });
  }

  cancel(task) {
    const followed = task === this.running; // Then its stream brings the news, in order.
    return this.#attempt(async () => {
      const snapshot = await call("CancelTask", { id: task.id }, this.#closed.signal);
      if (!followed) task.apply({ task: snapshot });
    });
  }

  async #loadPage() {
    const params = { contextId: this.id, pageSize, includeArtifacts: true, pageToken: this.earlierPage || undefined };
    const page = await call("ListTasks", params, this.#closed.signal);
    for (const snapshot of page.tasks ?? []) this.#apply({ task: snapshot });
    this.tasks.sort((a, b) => Date.parse(a.status.timestamp) - Date.parse(b.status.timestamp));
    this.earlierPage = page.nextPageToken;
  }

  // occupy does the work, and then follows the tasks that run, one after another.
  async #occupy(work) {
    if (this.busy) return;
    this.busy = true;
    this.problem = "";
    redraw();
    await this.#attempt(work);
    await this.#attempt(async () => {
      while (this.running) await this.#follow(this.running);
    });
    this.busy = this.reconnecting = false;
  }

  async #attempt(work) {
    try {
      await work();
    } catch (error) {
      if (this.#closed.signal.aborted) return;
      this.problem = error.message;
      this.#hooks.onError(error);
    } finally {
      redraw();
    }
  }

  async #follow(task) {
    try {
      await this.#subscribe(task);
    } catch (error) {
      if (error.code === TASK_NOT_FOUND) task.lose();
      if (!error.transient) throw error;
    }
    this.reconnecting = task.running;
    if (this.reconnecting) await new Promise((resume) => setTimeout(resume, reconnectDelay));
  }

  async #subscribe(task) {
    try {
      for await (const event of stream("SubscribeToTask", { id: task.id }, this.#closed.signal)) {
        this.reconnecting = false;
        task.apply(event);
        if (!task.running) break;
      }
    } catch (error) {
      if (error.code !== UNSUPPORTED_OPERATION) throw error;
      await this.#refresh(task); // It has finished meanwhile.
    }
  }

  async #refresh(task) {
    task.apply({ task: await call("GetTask", { id: task.id }, this.#closed.signal) });
  }

  #find(id) {
    return this.tasks.find((task) => task.id === id);
  }

  #apply(event, task) {
    task ??= this.#find(event.task.id) ?? this.#add(new Task(event.task));
    task.apply(event);
    return task;
  }

  #add(task) {
    this.id = task.contextId;
    this.tasks.push(task);
    this.#hooks.onTask(task);
    return task;
  }
}
