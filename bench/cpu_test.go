package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// cpuTime sums the time that some processes have had on a CPU. A process of 0 is none.
func cpuTime(b *testing.B, processes ...int) (total time.Duration) {
	for _, pid := range processes {
		own := timeOfThreads(strconv.Itoa(pid))
		if own == 0 && pid != 0 {
			b.Fatalf("cannot read the CPU time of process %d", pid)
		}
		total += own
	}
	return total
}

// timeOfThreads is exact, as Linux keeps each thread's time to the nanosecond.
func timeOfThreads(pid string) (total time.Duration) {
	threads, _ := filepath.Glob("/proc/" + pid + "/task/*/schedstat")
	for _, thread := range threads {
		// A thread that has just ended reads as nothing.
		text, _ := os.ReadFile(thread)
		running, _, _ := strings.Cut(string(text), " ")
		nanoseconds, _ := strconv.ParseInt(running, 10, 64)
		total += time.Duration(nanoseconds)
	}
	return total
}

// timeWithChildren is the CPU time of a server such as PostgreSQL, which has a process for each job.
func timeWithChildren(b *testing.B, pid int) time.Duration {
	children, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", pid))
	if err != nil {
		b.Fatal(err)
	}
	total := cpuTime(b, pid) + timeOfEndedChildren(b, pid)
	for child := range strings.FieldsSeq(string(children)) {
		total += timeOfThreads(child)
	}
	return total
}

func timeOfEndedChildren(b *testing.B, pid int) (total time.Duration) {
	// These are the places of cutime and cstime, and their unit.
	const userField, systemField, tick = 15, 16, 10 * time.Millisecond
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		b.Fatal(err)
	}
	fields := strings.Fields(string(stat))
	for _, text := range []string{fields[userField], fields[systemField]} {
		ticks, err := strconv.Atoi(text)
		if err != nil {
			b.Fatal(err)
		}
		total += time.Duration(ticks) * tick
	}
	return total
}
