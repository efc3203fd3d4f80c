/* A role for a job of your own. job.h has the types of its input and output. */
#include "job.h"
#include "remit.h"

const char *remit_work(remit_brief *brief) {
    Input input = read_input(brief->input);
    (void)input;
    /* Do the work here, and return its Output in place of the sample. */
    return write_output(sample_output());
}
