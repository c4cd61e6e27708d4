#include "compiler/task/run_task.h"
#include "executor/task_main.h"

int main(int argc, char** argv) { return granary::ServeTasks(argc, argv, granary::RunTask); }
