// State that one executor owns needs no lock, and sees changes in order.

#include <iostream>
#include <string>

#include "drover/drover.h"

int main() {
  std::string journal;
  drover::SingleThreadExecutor<> writer;
  for (const char* word : {"first", " second", " third"}) {
    if (!writer.Execute([&journal, word] { journal += word; }).ok()) return 1;
  }
  std::cout << writer.Submit([&] { return journal; }).Get().value() << "\n";
}
