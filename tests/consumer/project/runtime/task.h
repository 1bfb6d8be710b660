// The consumer's own header, with the path of one of Drover's.

#ifndef CONSUMER_RUNTIME_TASK_H_
#define CONSUMER_RUNTIME_TASK_H_

inline constexpr int kOwnTask = 6;

#endif  // CONSUMER_RUNTIME_TASK_H_
