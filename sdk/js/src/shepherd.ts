// Takes changes through review and the gate. The role must hold `delegate` and `merge`.
import { Failed, Failure, Impossible, Irrelevant, type Json } from "./brief.ts";
import { Refusal } from "./host.ts";
import { delegate, merge, type Report } from "./team.ts";

const MAX_REVIEWS = 50;

/** What became of a change. It landed if there is no `failure`. */
export interface Settled {
  task: string;
  output?: Json;
  failure?: Failure;
  /** A rejection whose `owner_job` is not the author's job, such as one for the job that owns the facts. */
  rejection?: Json;
}

interface Followed {
  first: string;
  job: string;
  draft: string;
  output?: Json;
  revisions: number;
  reviews: number;
  lastObjection: string;
  /** The draft that `draft` revises. */
  revised?: string;
  /** The same, once a review that the host ordered has approved it after all. */
  reinstated?: string;
}

/** Orders a review of each delivered change, lands what is approved, and sends back what is refused. */
export class Shepherd {
  readonly #awaited = new Map<string, Followed>();
  readonly #reviewJob: string;
  readonly #maxRevisions: number;

  constructor(reviewJob = "review", maxRevisions = 3) {
    this.#reviewJob = reviewJob;
    this.#maxRevisions = maxRevisions;
  }

  /** Starts following a task that will deliver a change. `job` is the job that it was ordered from. */
  follow(task: string, job = "code"): void {
    this.#awaited.set(task, { first: task, job, draft: task, revisions: 0, reviews: 0, lastObjection: "" });
  }

  /** Yields each change as soon as it is settled. */
  *[Symbol.iterator](): Iterator<Settled> {
    while (this.#awaited.size > 0) {
      const news = delegate.wait();
      if (news === "mail" || news === "timeout") continue;
      const task = news === "idle" ? [...this.#awaited.keys()][0] : news.task;
      const change = this.#awaited.get(task);
      if (!change) {
        if (news !== "idle") this.#onOtherReport(news);
        continue;
      }
      this.#awaited.delete(task);
      let step: string | Settled;
      try {
        step = news === "idle" ? giveUp(task, change) : this.#advance(change, news);
      } catch (error) {
        if (!(error instanceof Failure || error instanceof Refusal)) throw error;
        step = { task: change.first, failure: error instanceof Failure ? error : new Failed(error.message) };
      }
      if (typeof step === "string") this.#awaited.set(step, change);
      else yield step;
    }
  }

  /** Notes the verdict of a review that the host ordered. */
  #onOtherReport({ outcome }: Report): void {
    if (outcome instanceof Failure || !outcome.review) return;
    const { subject, verdict } = outcome.review;
    for (const change of this.#awaited.values()) {
      if (change.revised === subject) change.reinstated = verdict === "approved" ? subject : undefined;
    }
  }

  /** Takes a change's next step. Returns the task to wait for next, or what became of the change. */
  #advance(change: Followed, { task, outcome }: Report): string | Settled {
    if (outcome instanceof Failure) {
      if (task !== change.draft) throw new Failed(`the review of ${change.draft} failed: ${outcome.message}`);
      if (change.reinstated) {
        [change.draft, change.reinstated] = [change.reinstated, undefined];
        return this.#land(change);
      }
      const gaveUp = outcome instanceof Failed || outcome instanceof Impossible;
      if (change.lastObjection && gaveUp) throw new Failed(`${change.lastObjection}; and then: ${outcome.message}`);
      throw outcome;
    }
    if (task === change.draft) {
      change.output = outcome.output;
      return this.#review(change);
    }
    const { review } = outcome;
    if (!review) throw new Failed(`the review of ${change.draft} gave no verdict`);
    if (review.verdict !== "approved") {
      const why = `\`${review.role}\` rejected the change: ${review.failing_check}`;
      if ([null, change.job, this.#reviewJob].includes(review.owner_job)) return this.#sendBack(change, why);
      return { task: change.first, failure: new Failed(why), rejection: review };
    }
    return this.#land(change);
  }

  #land(change: Followed): string | Settled {
    const landing = merge.land(change.draft);
    if ("commit" in landing) return { task: change.first, output: change.output };
    if (landing.check === "touch-points" && change.reviews < MAX_REVIEWS) return this.#review(change);
    return this.#sendBack(change, `the gate refused the change: ${landing.reason}`);
  }

  #review(change: Followed): string {
    change.reviews += 1;
    const goal = `Review the change of ${change.draft}`;
    try {
      return delegate.assign({ job: this.#reviewJob, goal, input: change.output, subject: change.draft });
    } catch (error) {
      // The revision is identical to a change that was already rejected.
      if (error instanceof Refusal && error.code === "denied" && change.revisions > 0) {
        return this.#sendBack(change, change.lastObjection);
      }
      throw error;
    }
  }

  #sendBack(change: Followed, why: string): string {
    if (change.revisions >= this.#maxRevisions) throw new Failed(why);
    change.revisions += 1;
    [change.revised, change.reinstated] = [change.draft, undefined];
    [change.draft, change.lastObjection] = [delegate.revise(change.draft, why), why];
    return change.draft;
  }
}

function giveUp(blocked: string, change: Followed): Settled {
  const reason = "what it comes after did not land";
  try {
    delegate.cancel(blocked, reason);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
  }
  return { task: change.first, failure: new Irrelevant(reason) };
}
