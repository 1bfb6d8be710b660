# Joins the ```cpp blocks of Markdown files into one test, each in a namespace of
# its own, with their includes moved to the top. The blocks of a page that says
# that they are one program share a namespace, and its main is run.
FNR == 1 { shared = 0 }
/^<!-- .* one program/ { shared = ++count }
/^```cpp/ { inside = 1; code = code "namespace example" (shared ? shared : ++count) " {\n"; next }
/^```/ && inside { inside = 0; code = code "}\n" }
inside && /^#include/ { print; next }
inside && /^int main\(\)/ {
  tests = tests "TEST(DocsTest, Main" count ") { EXPECT_EQ(example" count "::main(), 0); }\n"
}
inside { code = code "#line " FNR " \"" FILENAME "\"\n" $0 "\n" }
END { print "#include \"gtest/gtest.h\"\n" code tests; exit count == 0 }
