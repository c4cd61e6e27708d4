// Turns text into a model's tokens and back. A failure ends the program with a message.
#ifndef TOKENIZER_H_
#define TOKENIZER_H_

#include <stddef.h>
#include <stdint.h>

// The folder holds tokenizer.json and tokenizer_config.json.
void OpenTokenizer(const char* folder);
void CloseTokenizer(void);

// Returns the number of tokens, and stores the first `capacity` of them.
size_t Encode(const char* text, int64_t* tokens, size_t capacity);

// Returns the text that the token adds, which lasts until the next call. It is empty while a
// character that spans several tokens is incomplete.
const char* Decode(int64_t token);

#endif  // TOKENIZER_H_
