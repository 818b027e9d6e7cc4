package redisstore

import (
	"cmp"
	"context"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/plangate/plangate/store"
)

// A journal is one sorted set whose scores are all 0, so it is in the order of
// its members. A member is a list's name, and a line's ID, subject and text, with
// NULs between. The list "" has every line, and each subject has a list of its own.
func journalKey(namespace string) string { return namespace + ":{keys}:journal" }

const (
	journalSeparator = "\x00"
	// afterEveryID sorts after all ASCII text.
	afterEveryID = "\xff"
	// linesPerDrop is how many lines one command removes.
	linesPerDrop = 500
)

func journalMembers(line store.Line) []string {
	inListOfAll := strings.Join([]string{"", line.ID, line.Subject, line.Text}, journalSeparator)
	if line.Subject == "" {
		return []string{inListOfAll}
	}
	return []string{inListOfAll, line.Subject + inListOfAll}
}

// AppendLine implements store.Journal.
func (s *Store) AppendLine(ctx context.Context, namespace string, line store.Line) error {
	var members []redis.Z
	for _, member := range journalMembers(line) {
		members = append(members, redis.Z{Member: member})
	}
	return s.client.ZAdd(ctx, journalKey(namespace), members...).Err()
}

// Lines implements store.Journal.
func (s *Store) Lines(ctx context.Context, namespace, subject, before string, limit int) ([]store.Line, error) {
	list := subject + journalSeparator
	members, err := s.client.ZRangeArgs(ctx, redis.ZRangeArgs{
		Key:   journalKey(namespace),
		Start: "(" + list + cmp.Or(before, afterEveryID),
		Stop:  "[" + list,
		ByLex: true,
		Rev:   true,
		Count: int64(limit),
	}).Result()
	var lines []store.Line
	for _, member := range members {
		parts := strings.Split(member, journalSeparator)
		if len(parts) == 4 {
			lines = append(lines, store.Line{ID: parts[1], Subject: parts[2], Text: parts[3]})
		}
	}
	return lines, err
}

// DropLines implements store.Journal.
func (s *Store) DropLines(ctx context.Context, namespace, before string) error {
	for {
		lines, err := s.Lines(ctx, namespace, "", before, linesPerDrop)
		if err != nil || len(lines) == 0 {
			return err
		}
		var members []string
		for _, line := range lines {
			members = append(members, journalMembers(line)...)
		}
		err = s.client.ZRem(ctx, journalKey(namespace), members).Err()
		if err != nil {
			return err
		}
	}
}
