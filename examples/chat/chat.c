// Chats with SmolLM2-135M-Instruct: each line of standard input is a turn. The context holds the
// key-value cache, so a run gets only the tokens that are new. `demo` builds and runs this.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "smollm2.h"
#include "tokenizer.h"

enum { kMaxPositions = 8192, kMaxLine = 4096, kMaxReply = 256, kEndOfTurn = 2 };

// Each turn begins by closing the text before it.
#define SYSTEM "<|im_start|>system\nYou are a helpful AI assistant named SmolLM."
#define TURN "<|im_end|>\n<|im_start|>user\n%s<|im_end|>\n<|im_start|>assistant\n"

static int64_t tokens[kMaxPositions];
static int64_t ones[kMaxPositions];
static GranaryError error;

static void Check(GranaryStatus status) {
  if (status == GRANARY_OK) return;
  fprintf(stderr, "chat: %s\n", error.message);
  exit(1);
}

static int64_t Length(GranaryContext* context) {
  int64_t length;
  Check(smollm2_state_length(context, &length, &error));
  return length;
}

// Appends the tokens to the cache, and returns the likeliest one to follow them.
static int64_t Feed(GranaryContext* context, int64_t* ids, int64_t count) {
  // The mask covers the cached tokens as well as the new ones.
  const int64_t ids_shape[] = {1, count};
  const int64_t mask_shape[] = {1, Length(context) + count};
  GranaryTensor inputs[] = {smollm2_input(0)->tensor, smollm2_input(1)->tensor};
  inputs[0].data = ids;
  inputs[0].shape = ids_shape;
  inputs[1].data = ones;
  inputs[1].shape = mask_shape;
  const GranaryPort* output;
  Check(smollm2_run_in_context(context, inputs, 2, &output, &error));

  // With --last-position, these are the logits of the last token alone.
  const float* logits = output->tensor.data;
  int64_t best = 0;
  for (int64_t id = 1; id < output->tensor.shape[2]; ++id) {
    if (logits[id] > logits[best]) best = id;
  }
  return best;
}

static void Reply(GranaryContext* context, const char* line, int64_t system_length) {
  char turn[sizeof(TURN) + kMaxLine];
  snprintf(turn, sizeof(turn), TURN, line);
  const int64_t count = (int64_t)Encode(turn, tokens, kMaxPositions);
  // When the cache is full, forget all but the system prompt.
  if (Length(context) + count + kMaxReply > kMaxPositions) {
    Check(smollm2_truncate_state(context, system_length, &error));
  }
  int64_t next = Feed(context, tokens, count);
  for (int i = 0; i < kMaxReply && next != kEndOfTurn; ++i) {
    fputs(Decode(next), stdout);
    fflush(stdout);
    next = Feed(context, &next, 1);
  }
  putchar('\n');
  fflush(stdout);
}

static int Ask(char* line) {
  fputs("> ", stderr);
  if (fgets(line, kMaxLine, stdin) == NULL) return 0;
  line[strcspn(line, "\r\n")] = '\0';
  return 1;
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: chat WEIGHTS TOKENIZER_FOLDER\n");
    return 2;
  }
  OpenTokenizer(argv[2]);
  GranaryModel* model;
  GranaryPool* pool;
  GranaryContext* context;
  Check(smollm2_load(argv[1], &model, &error));
  Check(smollm2_create_pool(0, &pool, &error));
  Check(smollm2_create_context(model, pool, &context, &error));
  for (size_t i = 0; i < kMaxPositions; ++i) ones[i] = 1;

  const int64_t system_length = (int64_t)Encode(SYSTEM, tokens, kMaxPositions);
  Feed(context, tokens, system_length);
  char line[kMaxLine];
  while (Ask(line)) Reply(context, line, system_length);

  smollm2_destroy_context(context);
  smollm2_destroy_pool(pool);
  smollm2_unload(model);
  CloseTokenizer();
  return 0;
}
