// BERT's uncased tokenizer, for ASCII text.
#ifndef WORDPIECE_H_
#define WORDPIECE_H_

#include <stddef.h>
#include <stdint.h>

typedef struct Vocabulary Vocabulary;

// Reads a vocab.txt, with one piece on each line. Returns NULL if that fails, or if a special piece
// is missing.
Vocabulary* ReadVocabulary(const char* path);
void FreeVocabulary(Vocabulary* vocabulary);

// Writes the ids of [CLS], the text's pieces and [SEP], and returns how many those are. Returns 0
// if they are more than `capacity`, or if the text is not printable ASCII.
size_t Tokenize(const Vocabulary* vocabulary, const char* text, int64_t* ids, size_t capacity);

#endif  // WORDPIECE_H_
