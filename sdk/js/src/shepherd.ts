// Seeing changes through review and the gate, for a role that holds `delegate` and `merge`.
import { Failed, Failure, Irrelevant, type Json } from "./brief.ts";
import { Refusal } from "./host.ts";
import { delegate, merge, type Report } from "./team.ts";

const MAX_REVIEWS = 50;

/** How one change's way ended. It landed if there is no `failure`. */
export interface Settled {
  task: string;
  draft: string;
  output?: Json;
  failure?: Failure;
  revisions: number;
  reviews: number;
}

/** Orders a review of each delivered change, lands what is approved, and sends back what is refused. */
export class Shepherd {
  readonly #awaited = new Map<string, Settled>();
  readonly #reviewJob: string;
  readonly #maxRevisions: number;

  constructor(reviewJob = "review", maxRevisions = 3) {
    this.#reviewJob = reviewJob;
    this.#maxRevisions = maxRevisions;
  }

  follow(task: string): void {
    this.#awaited.set(task, { task, draft: task, revisions: 0, reviews: 0 });
  }

  /** Each change, as it is settled. */
  *[Symbol.iterator](): Iterator<Settled> {
    while (this.#awaited.size > 0) {
      const news = delegate.wait();
      if (news === "mail" || news === "timeout") continue;
      const task = news === "idle" ? [...this.#awaited.keys()][0] : news.task;
      const change = this.#awaited.get(task);
      if (!change) continue;
      this.#awaited.delete(task);
      try {
        if (news === "idle") {
          delegate.cancel(task, "what it comes after did not land");
          throw new Irrelevant("what it comes after did not land");
        }
        const following = this.#advance(change, news);
        if (following) {
          this.#awaited.set(following, change);
          continue;
        }
      } catch (error) {
        if (!(error instanceof Failure || error instanceof Refusal)) throw error;
        change.failure = error instanceof Failure ? error : new Failed(error.message);
      }
      yield change;
    }
  }

  /** The task to wait for next; none once the change has landed. */
  #advance(change: Settled, { task, outcome }: Report): string | undefined {
    if (outcome instanceof Failure) throw outcome;
    if (task === change.draft) {
      change.output = outcome.output;
      return this.#review(change);
    }
    if (!outcome.review) throw new Failed(`the review of ${change.draft} gave no verdict`);
    if (outcome.review.verdict !== "approved") return this.#sendBack(change, `the change was rejected: ${outcome.review.failing_check}`);
    const landing = merge.land(change.draft);
    if ("commit" in landing) return undefined;
    if (landing.check === "touch-points" && change.reviews < MAX_REVIEWS) return this.#review(change);
    return this.#sendBack(change, `the gate refused the change: ${landing.reason}`);
  }

  #review(change: Settled): string {
    change.reviews += 1;
    return delegate.assign({ job: this.#reviewJob, goal: `Review the change of ${change.draft}`, input: change.output, subject: change.draft });
  }

  #sendBack(change: Settled, why: string): string {
    if (change.revisions >= this.#maxRevisions) throw new Failed(why);
    change.revisions += 1;
    change.draft = delegate.revise(change.draft, why);
    return change.draft;
  }
}
