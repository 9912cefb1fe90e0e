/* A perceptron that speaks the checker's protocol.
 *
 *   cc -O2 -o perceptron perceptron.c
 *   reflin check perceptron ./perceptron
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_NUMBERS = 1 << 16, LONGEST_LINE = 1 << 20, PASSES = 1000 };

/* a holds d weights and then the bias. */
static void train(const double *X, const double *t, int n, int d, double *a) {
    memset(a, 0, (d + 1) * sizeof *a);
    for (int pass = 0, mistakes = 1; mistakes && pass < PASSES; pass++) {
        mistakes = 0;
        for (int i = 0; i < n; i++) {
            double score = a[d];
            for (int j = 0; j < d; j++) score += a[j] * X[i * d + j];
            if (t[i] * score <= 0) {
                for (int j = 0; j < d; j++) a[j] += t[i] * X[i * d + j];
                a[d] += t[i];
                mistakes++;
            }
        }
    }
}

/* Reads every number in the array that follows `key`, and returns how many there are. */
static int numbers(char *line, const char *key, double *out) {
    char *p = strchr(strstr(line, key), '[');
    int count = 0, depth = 0;
    do {
        if (*p == '[') depth++, p++;
        else if (*p == ']') depth--, p++;
        else if (*p == ',' || *p == ' ') p++;
        else out[count++] = strtod(p, &p);
    } while (depth > 0 && count < MOST_NUMBERS);
    return count;
}

int main(void) {
    static char line[LONGEST_LINE];
    static double X[MOST_NUMBERS], t[MOST_NUMBERS], a[MOST_NUMBERS + 1];
    char id[128];
    while (fgets(line, sizeof line, stdin)) {
        if (sscanf(line, "{\"id\": \"%127[^\"]\"", id) != 1) continue;
        int n = numbers(line, "\"t\":", t);
        int d = numbers(line, "\"X\":", X) / n;
        train(X, t, n, d, a);
        printf("{\"id\": \"%s\", \"weights\": [", id);
        for (int j = 0; j < d; j++) printf("%s%.17g", j ? ", " : "", a[j]);
        printf("], \"bias\": %.17g}\n", a[d]);
    }
    return 0;
}
