// Embeds the sentences on standard input, one on each line, with all-MiniLM-L6-v2, and prints the
// one that is closest in meaning to each. An empty line ends a batch, which is padded to its
// longest sentence: one compiled model and one context serve every shape. `demo` builds and runs
// this.

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "minilm.h"
#include "wordpiece.h"

enum { kMaxSentences = 256, kMaxLine = 4096, kMaxTokens = 512, kWidth = 384 };

// The model's inputs, in order.
enum { kIds, kMask, kTokenTypes, kInputs };

typedef struct Sentence {
  char text[kMaxLine];
  int64_t ids[kMaxTokens];
  size_t length;
  float embedding[kWidth];
} Sentence;

static Sentence sentences[kMaxSentences];
static GranaryError error;

static void Stop(const char* why) {
  fprintf(stderr, "embed: %s\n", why);
  exit(1);
}

static void Check(GranaryStatus status) {
  if (status != GRANARY_OK) Stop(error.message);
}

static void* Zeros(size_t bytes) {
  void* memory = calloc(1, bytes);
  if (memory == NULL) Stop("out of memory");
  return memory;
}

static float Dot(const float* a, const float* b) {
  float sum = 0;
  for (size_t i = 0; i < kWidth; ++i) sum += a[i] * b[i];
  return sum;
}

// The embedding is the direction of the tokens' mean.
static void Pool(Sentence* sentence, const float* tokens) {
  for (size_t i = 0; i < sentence->length * kWidth; ++i)
    sentence->embedding[i % kWidth] += tokens[i];
  const float norm = sqrtf(Dot(sentence->embedding, sentence->embedding));
  for (size_t i = 0; i < kWidth; ++i) sentence->embedding[i] /= norm;
}

static void Embed(GranaryContext* context, Sentence* batch, size_t size) {
  if (size == 0) return;
  size_t length = 0;
  for (size_t row = 0; row < size; ++row) {
    if (batch[row].length > length) length = batch[row].length;
  }
  printf("a batch of %zu x %zu tokens\n", size, length);

  // These ports' extents are variables, so each tensor needs a shape as well as data.
  const int64_t shape[] = {(int64_t)size, (int64_t)length};
  int64_t* data[kInputs];
  GranaryTensor inputs[kInputs];
  for (size_t i = 0; i < kInputs; ++i) {
    inputs[i] = minilm_input(i)->tensor;
    inputs[i].shape = shape;
    inputs[i].data = data[i] = Zeros(size * length * sizeof(int64_t));
  }
  for (size_t row = 0; row < size; ++row) {
    for (size_t i = 0; i < batch[row].length; ++i) {
      data[kIds][row * length + i] = batch[row].ids[i];
      data[kMask][row * length + i] = 1;
    }
  }

  const GranaryPort* port;
  Check(minilm_describe_outputs(context, inputs, kInputs, &port, &error));
  GranaryTensor output = port->tensor;
  if (output.ndim != 3 || output.shape[2] != kWidth) Stop("this is not all-MiniLM-L6-v2");
  float* tokens = output.data = Zeros(port->bytes);
  Check(minilm_run(context, inputs, kInputs, &output, 1, &error));

  for (size_t row = 0; row < size; ++row) Pool(&batch[row], tokens + row * length * kWidth);
  free(tokens);
  for (size_t i = 0; i < kInputs; ++i) free(data[i]);
}

// Returns the number of sentences.
static size_t EmbedAll(GranaryContext* context, const Vocabulary* vocabulary) {
  size_t count = 0;
  size_t done = 0;
  char line[kMaxLine];
  while (fgets(line, sizeof(line), stdin) != NULL) {
    if (strlen(line) == sizeof(line) - 1) Stop("a line is too long");
    line[strcspn(line, "\r\n")] = '\0';
    if (line[0] == '\0') {
      Embed(context, sentences + done, count - done);
      done = count;
      continue;
    }
    if (count == kMaxSentences) Stop("there are more than 256 sentences");
    Sentence* sentence = &sentences[count++];
    memcpy(sentence->text, line, sizeof(line));
    sentence->length = Tokenize(vocabulary, line, sentence->ids, kMaxTokens);
    if (sentence->length == 0) Stop("a sentence must be printable ASCII, and at most 512 tokens");
  }
  Embed(context, sentences + done, count - done);
  return count;
}

static void PrintClosest(const Sentence* sentence, size_t count) {
  const Sentence* closest = NULL;
  float best = 0;
  for (const Sentence* other = sentences; other < sentences + count; ++other) {
    const float cosine = Dot(sentence->embedding, other->embedding);
    if (other == sentence || (closest != NULL && cosine <= best)) continue;
    closest = other;
    best = cosine;
  }
  if (closest != NULL) printf("\n%s\n  %.4f  %s\n", sentence->text, best, closest->text);
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: embed WEIGHTS VOCABULARY, with sentences on standard input\n");
    return 2;
  }
  Vocabulary* vocabulary = ReadVocabulary(argv[2]);
  if (vocabulary == NULL) Stop("cannot read the vocabulary");
  GranaryModel* model;
  GranaryPool* pool;
  GranaryContext* context;
  Check(minilm_load(argv[1], &model, &error));
  Check(minilm_create_pool(0, &pool, &error));
  Check(minilm_create_context(model, pool, &context, &error));

  const size_t count = EmbedAll(context, vocabulary);
  for (size_t i = 0; i < count; ++i) PrintClosest(&sentences[i], count);

  minilm_destroy_context(context);
  minilm_destroy_pool(pool);
  minilm_unload(model);
  FreeVocabulary(vocabulary);
  return 0;
}
