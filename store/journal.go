package store

import "context"

// Journal is a store that keeps a list of lines for each namespace, in the order
// of their IDs. The audit trail is kept in it. A line stays until it is dropped.
type Journal interface {
	// AppendLine adds a line. It is safe to send again.
	AppendLine(ctx context.Context, namespace string, line Line) error
	// Lines returns up to limit lines, highest ID first. Unless they are "", the
	// lines have this subject, and IDs that sort before before.
	Lines(ctx context.Context, namespace, subject, before string, limit int) ([]Line, error)
	// DropLines removes the lines whose IDs sort before before.
	DropLines(ctx context.Context, namespace, before string) error
}

// Line is an item of a Journal. None of its fields has a NUL.
type Line struct {
	// ID is ASCII text. All IDs have the same length.
	ID string
	// Subject is whom the line is about, or "".
	Subject string
	Text    string
}
