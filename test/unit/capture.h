/* What the code under test logs. */
#ifndef TEST_CAPTURE_H
#define TEST_CAPTURE_H

#include <sys/mman.h>
#include <unistd.h>

struct capture {
	int file, saved;
	char text[4096];
};

static inline void capture_start(struct capture *capture)
{
	capture->file = memfd_create("log", MFD_CLOEXEC);
	capture->saved = dup(STDERR_FILENO);
	dup2(capture->file, STDERR_FILENO);
}

static inline const char *capture_end(struct capture *capture)
{
	ssize_t size = pread(capture->file, capture->text,
			     sizeof(capture->text) - 1, 0);

	dup2(capture->saved, STDERR_FILENO);
	close(capture->saved);
	close(capture->file);
	capture->text[size < 0 ? 0 : size] = '\0';
	return capture->text;
}

#endif
