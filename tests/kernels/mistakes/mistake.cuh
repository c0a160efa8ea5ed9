// Each kernel in this folder is correct, unless its last argument picks one of its one-line mistakes.
//
// A `mistake N:` comment stands on the line that the first finding must show. Any words after it
// must be in that finding. A `check:` comment gives the launch of the kernel below it.
#pragma once

#define MISTAKE(number, wrong, right) (mistake == (number) ? (wrong) : (right))
