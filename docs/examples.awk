# Joins the ```cpp blocks of Markdown files into one program, each in a namespace
# of its own, with their includes moved to the top.
/^```cpp/ { inside = 1; code = code "namespace example" ++count " {\n"; next }
/^```/ && inside { inside = 0; code = code "}\n" }
inside && /^#include/ { print; next }
inside { code = code "#line " FNR " \"" FILENAME "\"\n" $0 "\n" }
END { print code "int main() {}"; exit count == 0 }
