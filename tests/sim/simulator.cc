#include "tests/sim/simulator.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>

#include <algorithm>
#include <climits>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tests/sim/heap.h"

namespace drover::sim {
namespace {

// The baton passes several times faster between threads on one CPU.
void StayOnThisCpu() {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(static_cast<size_t>(sched_getcpu()), &cpus);
  sched_setaffinity(0, sizeof(cpus), &cpus);
}

void AwaitBaton(sem_t& baton) {
  while (sem_wait(&baton) != 0) {
  }
}

}  // namespace

Simulator::Simulator(Schedule& schedule) : schedule_(schedule) {
  pthread_key_create(&exit_key_, &OnThreadExit);
}

uint64_t Simulator::Run(Schedule& schedule, absl::FunctionRef<void()> program) {
  StayOnThisCpu();
  UseRepeatableHeap();
  Simulator& self = *(instance_ = new Simulator(schedule));
  // Any other failure ends in abort(), and is easier to follow with the states.
  std::signal(SIGABRT, [](int /*signal*/) {
    // NOLINTNEXTLINE(bugprone-signal-handler): the process is lost anyway.
    std::fputs(instance_->DescribeThreads().c_str(), stderr);
  });
  this_thread_ = &self.AddThread(/*starter=*/0);
  program();
  for (size_t i = 1; i < self.threads_.size(); ++i) {
    while (!self.threads_[i].ended) self.Wait(&self.threads_[i], "a thread");
  }
  this_thread_ = nullptr;
  return self.hash_;
}

// --- Steps ---

void Simulator::Take(const Step& step) {
  Thread& self = *this_thread_;
  if (step.where.line() != 0) self.last_operation = step.where;
  do {
    if (schedule_.BeginStep(self.number, step)) Switch();
  } while (!schedule_.EndStep(self.number, step));
  if (step.kind == Step::Kind::kPause) return;
  hash_ = (hash_ * 31 + step.where.line()) * 31 + self.number;
  if (++steps_ > schedule_.step_limit())
    Fail("livelock", "the program does not end");
}

void Simulator::Switch() {
  Thread& self = *this_thread_;
  Thread& next = ChooseNext();
  if (&next == &self) return;
  sem_post(&next.baton);
  AwaitBaton(self.baton);
}

Simulator::Thread& Simulator::ChooseNext() {
  for (;;) {
    while (runnable_.empty()) PassIdleTime();
    Thread& next = threads_[schedule_.Choose(runnable_)];
    if (schedule_.Now(next.number) < next_deadline_) return next;
    WakeThoseDue(schedule_.Now(next.number));
  }
}

// --- Waiting ---

bool Simulator::Wait(const void* address, const char* what, Nanos deadline) {
  Thread& self = *this_thread_;
  self.waits_for = what;
  self.address = address;
  self.deadline = deadline;
  next_deadline_ = std::min(next_deadline_, deadline);
  std::erase(runnable_, self.number);
  Switch();
  return !self.timed_out;
}

int Simulator::Wake(const void* address, int most) {
  int woken = 0;
  const size_t first = schedule_.ChooseFirstToWake(threads_.size());
  for (size_t i = 0; i < threads_.size() && woken < most; ++i) {
    Thread& thread = threads_[(first + i) % threads_.size()];
    if (thread.waits_for == nullptr || thread.address != address) continue;
    schedule_.OnWoken(thread.number, thread_number());
    MakeRunnable(thread, /*timed_out=*/false);
    ++woken;
  }
  return woken;
}

void Simulator::MakeRunnable(Thread& thread, bool timed_out) {
  if (thread.address != nullptr) idle_sleeps_ = 0;
  thread.waits_for = nullptr;
  thread.deadline = kForever;
  thread.timed_out = timed_out;
  runnable_.push_back(thread.number);
}

void Simulator::WakeThoseDue(Nanos now) {
  next_deadline_ = kForever;
  for (Thread& thread : threads_) {
    if (thread.deadline <= now) {
      schedule_.OnTimedOut(thread.number, thread.deadline);
      MakeRunnable(thread, /*timed_out=*/true);
    }
    next_deadline_ = std::min(next_deadline_, thread.deadline);
  }
}

// Moves the clock to the next deadline, since no thread can run.
//
// Two kinds of deadline are no way out of a deadlock. One that is far off, such
// as a keep-alive, would only hide a lost wake-up. And a thread that polls
// between sleeps will find nothing new, once many sleeps have ended with no
// other thread being woken.
void Simulator::PassIdleTime() {
  constexpr Nanos kFarOff = 500'000'000;
  constexpr int kMostIdleSleeps = 10'000;
  const bool sleepers_count = ++idle_sleeps_ <= kMostIdleSleeps;
  Nanos next = kForever;
  for (const Thread& thread : threads_) {
    if (sleepers_count || thread.address != nullptr) {
      next = std::min(next, thread.deadline);
    }
  }
  if (next - now() > kFarOff) Fail("deadlock", "no thread can go on");
  WakeThoseDue(next);
}

// --- Threads ---

Simulator::Thread& Simulator::AddThread(size_t starter) {
  Thread& thread = threads_.emplace_back();
  thread.number = threads_.size() - 1;
  sem_init(&thread.baton, /*pshared=*/0, /*value=*/0);
  schedule_.OnStarted(thread.number, starter);
  runnable_.push_back(thread.number);
  idle_sleeps_ = 0;
  return thread;
}

int Simulator::Start(decltype(&pthread_create) create, pthread_t* handle,
                     const pthread_attr_t* attributes, void* (*main)(void*),
                     void* argument) {
  Thread& thread = AddThread(thread_number());
  thread.main = main;
  thread.argument = argument;
  if (create(handle, attributes, &RunThread, &thread) != 0) {
    Fail("simulator", "cannot start a thread");
  }
  thread.handle = *handle;
  Take({Step::Kind::kSystemCall});
  return 0;
}

void* Simulator::RunThread(void* thread) {
  Thread& self = *static_cast<Thread*>(thread);
  AwaitBaton(self.baton);
  this_thread_ = &self;
  pthread_setspecific(instance_->exit_key_, &self);
  return self.main(self.argument);
}

// The thread's destructors must be simulated too. So this one, by setting its
// key again, waits for the last round of them.
void Simulator::OnThreadExit(void* thread) {
  Thread& self = *static_cast<Thread*>(thread);
  if (++self.exit_rounds < PTHREAD_DESTRUCTOR_ITERATIONS) {
    pthread_setspecific(instance_->exit_key_, &self);
    return;
  }
  instance_->Take({Step::Kind::kSystemCall});
  self.ended = true;
  instance_->idle_sleeps_ = 0;
  std::erase(instance_->runnable_, self.number);
  instance_->Wake(&self);
  // This never returns. Whether a later thread got this one's stack and id
  // would otherwise depend on the kernel's timing.
  instance_->Switch();
}

void Simulator::Join(pthread_t handle) {
  Take({Step::Kind::kSystemCall});
  const auto thread = std::ranges::find_if(threads_, [=](const Thread& each) {
    return pthread_equal(each.handle, handle) != 0;
  });
  for (Thread& awaited = *thread; !awaited.ended;) Wait(&awaited, "a thread");
}

// --- Failing ---

void Simulator::Fail(std::string_view check, std::string_view details) {
  this_thread_ = nullptr;
  absl::FPrintF(stderr, "FAILED %s: %s\n%s", check, details, DescribeThreads());
  std::_Exit(EXIT_FAILURE);
}

std::string Simulator::DescribeThreads() const {
  std::string text = absl::StrCat("After ", steps_, " steps, with ",
                                  schedule_.ToString(), ":\n");
  for (const Thread& thread : threads_) {
    if (thread.ended) continue;
    absl::StrAppendFormat(&text, "  Thread %d \"%s\" ", thread.number,
                          thread.name);
    absl::StrAppend(&text, thread.waits_for != nullptr
                               ? absl::StrCat("waits for ", thread.waits_for)
                               : "can run");
    if (thread.deadline != kForever) {
      absl::StrAppend(&text, ", at most ",
                      (thread.deadline - schedule_.Now(thread.number)) / 1'000,
                      " us");
    }
    if (const std::source_location& where = thread.last_operation;
        where.line() != 0) {
      absl::StrAppend(&text, ". Its last atomic operation was at ",
                      where.file_name(), ":", where.line());
    }
    text += "\n";
  }
  return text;
}

}  // namespace drover::sim
