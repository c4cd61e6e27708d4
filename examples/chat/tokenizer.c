// Calls the tokenizer of onnxruntime-extensions, which is part of the shared library in the Python
// package onnxruntime-genai. That package has no headers, so this file declares what it needs.

#include "tokenizer.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct OrtxObject OrtxObject;
enum { kDetokenizerCacheKind = 0x778B };

int OrtxCreate(int kind, OrtxObject** object, ...);
int OrtxCreateTokenizer(OrtxObject** tokenizer, const char* folder);
int OrtxTokenize(const OrtxObject* tokenizer, const char** texts, size_t count, OrtxObject** rows);
int OrtxTokenId2DArrayGetItem(const OrtxObject* rows, size_t row, const uint32_t** ids,
                              size_t* count);
int OrtxDetokenizeCached(const OrtxObject* tokenizer, OrtxObject* cache, uint32_t id,
                         const char** text);
int OrtxDispose(OrtxObject** object);
const char* OrtxGetLastErrorMessage(void);

static OrtxObject* tokenizer;
static OrtxObject* cache;

static void Require(int status) {
  if (status == 0) return;
  fprintf(stderr, "chat: the tokenizer failed: %s\n", OrtxGetLastErrorMessage());
  exit(1);
}

void OpenTokenizer(const char* folder) {
  Require(OrtxCreateTokenizer(&tokenizer, folder));
  Require(OrtxCreate(kDetokenizerCacheKind, &cache));
}

void CloseTokenizer(void) {
  Require(OrtxDispose(&cache));
  Require(OrtxDispose(&tokenizer));
}

size_t Encode(const char* text, int64_t* tokens, size_t capacity) {
  OrtxObject* rows;
  const uint32_t* ids;
  size_t count;
  Require(OrtxTokenize(tokenizer, &text, 1, &rows));
  Require(OrtxTokenId2DArrayGetItem(rows, 0, &ids, &count));
  for (size_t i = 0; i < count && i < capacity; ++i) tokens[i] = ids[i];
  Require(OrtxDispose(&rows));
  return count;
}

const char* Decode(int64_t token) {
  const char* text;
  Require(OrtxDetokenizeCached(tokenizer, cache, (uint32_t)token, &text));
  return text;
}
