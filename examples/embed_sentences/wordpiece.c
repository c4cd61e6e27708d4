#include "wordpiece.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// BERT treats a longer word as unknown.
enum { kMaxWord = 100, kMaxPieces = 1 << 16, kPieceBytes = kMaxWord + sizeof("##") };

typedef struct Piece {
  char text[kPieceBytes];  // First, so that a piece compares as its text.
  int64_t id;
} Piece;

struct Vocabulary {
  size_t size;
  Piece pieces[kMaxPieces];  // Sorted by text.
};

static int CompareTexts(const void* a, const void* b) { return strcmp(a, b); }

// Returns the piece's id, or a negative number if there is no such piece.
static int64_t Find(const Vocabulary* vocabulary, const char* text) {
  const Piece* piece =
      bsearch(text, vocabulary->pieces, vocabulary->size, sizeof(Piece), CompareTexts);
  return piece == NULL ? -1 : piece->id;
}

Vocabulary* ReadVocabulary(const char* path) {
  FILE* file = fopen(path, "r");
  if (file == NULL) return NULL;
  Vocabulary* vocabulary = calloc(1, sizeof(Vocabulary));
  while (vocabulary != NULL && vocabulary->size < kMaxPieces) {
    Piece* piece = &vocabulary->pieces[vocabulary->size];
    if (fgets(piece->text, kPieceBytes, file) == NULL) break;
    piece->text[strcspn(piece->text, "\r\n")] = '\0';
    piece->id = (int64_t)vocabulary->size++;
  }
  const int is_whole = feof(file);
  fclose(file);
  if (vocabulary != NULL && is_whole) {
    qsort(vocabulary->pieces, vocabulary->size, sizeof(Piece), CompareTexts);
    if (Find(vocabulary, "[CLS]") >= 0 && Find(vocabulary, "[SEP]") >= 0 &&
        Find(vocabulary, "[UNK]") >= 0) {
      return vocabulary;
    }
  }
  free(vocabulary);
  return NULL;
}

void FreeVocabulary(Vocabulary* vocabulary) { free(vocabulary); }

// Splits a word greedily into the longest pieces. Returns their number, or 0 if that fails.
static size_t CutWord(const Vocabulary* vocabulary, const char* word, size_t length,
                      int64_t ids[kMaxWord]) {
  if (length > kMaxWord) return 0;
  size_t count = 0;
  for (size_t start = 0; start < length; ++count) {
    char text[kPieceBytes] = "##";
    for (size_t i = start; i < length; ++i) text[2 + i - start] = (char)tolower(word[i]);
    size_t size = length - start;
    while ((ids[count] = Find(vocabulary, start == 0 ? text + 2 : text)) < 0) {
      if (--size == 0) return 0;
      text[2 + size] = '\0';
    }
    start += size;
  }
  return count;
}

size_t Tokenize(const Vocabulary* vocabulary, const char* text, int64_t* ids, size_t capacity) {
  for (const char* c = text; *c != '\0'; ++c) {
    if (!isprint((unsigned char)*c)) return 0;
  }
  if (capacity < 2) return 0;
  size_t count = 0;
  ids[count++] = Find(vocabulary, "[CLS]");
  while (*(text += strspn(text, " ")) != '\0') {
    size_t length = 1;  // A mark of punctuation is a word by itself.
    while (isalnum(text[0]) && isalnum(text[length])) ++length;
    int64_t word[kMaxWord];
    size_t pieces = CutWord(vocabulary, text, length, word);
    if (pieces == 0) word[pieces++] = Find(vocabulary, "[UNK]");
    if (count + pieces >= capacity) return 0;
    memcpy(ids + count, word, pieces * sizeof(int64_t));
    count += pieces;
    text += length;
  }
  ids[count++] = Find(vocabulary, "[SEP]");
  return count;
}
