#include <cstdlib>
#include <exception>

#include <boost/throw_exception.hpp>

#ifndef __cpp_exceptions
// Boost leaves this to the program.
void boost::throw_exception(const std::exception& /*error*/) { std::abort(); }
void boost::throw_exception(const std::exception& /*error*/,
                            const boost::source_location& /*where*/) {
  std::abort();
}
#endif
