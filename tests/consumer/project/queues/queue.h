// The consumer's own header, with the path of one of Drover's.

#ifndef CONSUMER_QUEUES_QUEUE_H_
#define CONSUMER_QUEUES_QUEUE_H_

inline constexpr int kOwnQueue = 7;

#endif  // CONSUMER_QUEUES_QUEUE_H_
