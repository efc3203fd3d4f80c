/* A lead: orders research, a change and a review, and then lands the change. It gives up at the first refusal. */
#include "remit.h"

/* Orders one task and waits for it. Returns its id, or NULL after making its failure this task's failure. */
static const char *order(remit_brief *brief, const char *job, remit_string input, const char *subject,
                         remit_role_delegate_delivery_t *delivery) {
    remit_role_delegate_order_t order = {.job = *remit_text(job), .goal = brief->goal, .input = input};
    order.subject.is_some = subject != NULL;
    if (subject) order.subject.val = *remit_text(subject);
    remit_string task;
    REMIT_TRY(remit_role_delegate_assign, &order, &task);

    remit_role_delegate_news_t news;
    do remit_role_delegate_wait(NULL, &news);
    while (news.tag != REMIT_ROLE_DELEGATE_NEWS_REPORT);
    if (news.val.report.outcome.is_err) {
        remit_ending = news.val.report.outcome.val.err;
        return NULL;
    }
    *delivery = news.val.report.outcome.val.ok;
    return remit_c(task);
}

const char *remit_work(remit_brief *brief) {
    remit_role_delegate_delivery_t finding, patch, review;
    if (!order(brief, "research", *remit_text("{}"), NULL, &finding)) return NULL;
    const char *change = order(brief, "code", finding.output, NULL, &patch);
    if (!change || !order(brief, "review", patch.output, change, &review)) return NULL;

    remit_role_merge_landing_t landing;
    REMIT_TRY(remit_role_merge_land, remit_text(change), &landing);
    if (landing.tag == REMIT_ROLE_MERGE_LANDING_REFUSED) {
        remit_json reason = remit_json_get(remit_json_of(landing.val.refused.detail), "reason");
        return remit_fail(remit_json_string(reason, "the gate refused the change"));
    }
    return remit_c(patch.output);
}
