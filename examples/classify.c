// Runs the example network on one image, and prints the probability of each class. The image comes
// on standard input as 3 x 16 x 16 raw floats, which is how its .npy file ends:
//
//   granary compile examples/tiny_cnn/model.onnxtxt --name tiny_cnn -o out
//   cc -std=c99 -Iout examples/classify.c out/libtiny_cnn.a -lm -pthread -o classify
//   tail -c 3072 examples/tiny_cnn/test_data_set_0/input_0.npy | ./classify out/tiny_cnn.weights

#include <stdio.h>

#include "tiny_cnn.h"

enum { kPixels = 3 * 16 * 16, kClasses = 10 };

int main(int argc, char** argv) {
  float image[kPixels];
  float probabilities[kClasses];
  if (argc != 2 || fread(image, sizeof(float), kPixels, stdin) != kPixels) {
    fprintf(stderr, "usage: classify WEIGHTS, with %d floats on standard input\n", kPixels);
    return 2;
  }

  // A port's tensor has the right type and shape already, and lacks only its data.
  GranaryTensor input = tiny_cnn_input(0)->tensor;
  GranaryTensor output = tiny_cnn_output(0)->tensor;
  input.data = image;
  output.data = probabilities;

  GranaryModel* model = NULL;
  GranaryPool* pool = NULL;
  GranaryContext* context = NULL;
  GranaryError error;
  const int failed = tiny_cnn_load(argv[1], &model, &error) ||
                     tiny_cnn_create_pool(2, &pool, &error) ||
                     tiny_cnn_create_context(model, pool, &context, &error) ||
                     tiny_cnn_run(context, &input, 1, &output, 1, &error);
  if (failed) {
    fprintf(stderr, "classify: %s\n", error.message);
  } else {
    for (int i = 0; i < kClasses; ++i) printf("%.8f\n", probabilities[i]);
  }
  tiny_cnn_destroy_context(context);
  tiny_cnn_destroy_pool(pool);
  tiny_cnn_unload(model);
  return failed;
}
