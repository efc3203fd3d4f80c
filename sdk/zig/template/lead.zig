//! A lead: orders research, a change and a review, and then lands the change. It gives up at the first refusal.

const remit = @import("remit");
const delegate = remit.delegate;

pub fn work(brief: remit.Brief) !remit.Json {
    const research = try delegate.assign(.{ .job = "research", .goal = brief.goal });
    const finding = (try delegate.reportOf(research)).output;

    const change = try delegate.assign(.{ .job = "code", .goal = brief.goal, .input = finding });
    const patch = (try delegate.reportOf(change)).output;

    const review = try delegate.assign(.{ .job = "review", .goal = brief.goal, .input = patch, .subject = change });
    _ = try delegate.reportOf(review);

    return switch (try remit.merge.land(change)) {
        .landed => patch,
        .refused => |refusal| remit.fail(.{ .failed = remit.json.text(refusal.detail, "reason") }),
    };
}
