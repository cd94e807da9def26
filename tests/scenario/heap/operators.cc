// operators CASE: C++'s new and delete. Built as a program, as one that replaces two operators, and
// as a library for a C program to open.
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>

static volatile std::size_t too_much = PTRDIFF_MAX / 2;
static int calls;

#ifdef REPLACES_OPERATORS
void *operator new(std::size_t size)
{
    calls++;
    return static_cast<char *>(std::malloc(size + 32)) + 32;
}

void operator delete(void *block) noexcept
{
    calls++;
    std::free(static_cast<char *>(block) - 32);
}
#endif

struct Small {
    ~Small()
    {
    }
    char bytes[40];
};

struct Large : Small {
    char more[400];
};

struct alignas(256) Aligned {
    char bytes[300];
};

static bool every_form()
{
    delete new Small;
    delete[] new Small[100];
    delete[] new char[0];
    delete new (std::nothrow) Large;
    delete[] new (std::nothrow) Large[1000];
    Aligned *aligned = new Aligned;
    bool is_aligned = reinterpret_cast<std::uintptr_t>(aligned) % alignof(Aligned) == 0;
    delete aligned;
    return is_aligned;
}

static void give_up()
{
    calls++;
    std::set_new_handler(nullptr);
}

extern "C" bool out_of_memory_throws()
{
    std::set_new_handler(give_up);
    try {
        delete[] new char[too_much];
        return false;
    } catch (const std::bad_alloc &) {
        return calls == 1 && !new (std::nothrow) char[too_much];
    }
}

int main(int, char **argv)
{
    if (std::strcmp(argv[1], "wrong_type") == 0)
        delete static_cast<Small *>(new Large);
    if (std::strcmp(argv[1], "replaced") == 0)
        return !(every_form() && calls == 10);
    return !(every_form() && out_of_memory_throws());
}
