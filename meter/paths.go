package meter

import "strings"

// place is a position in a JSON document, in a tree of the positions that are
// of interest. A value elsewhere is ignored, whatever its name: this is what
// keeps JSON that a client has echoed from passing for usage.
type place struct {
	// path leads here from the top, with dots between names and "[]" for any
	// item of a list. It is "" for a place that only leads to others.
	path   string
	role   role
	fields map[string]*place
	items  *place
}

// add returns the place at a path below p, and makes it if need be.
func (p *place) add(path string) *place {
	for step := range strings.SplitSeq(path, ".") {
		name, isList := strings.CutSuffix(step, "[]")
		if p.fields == nil {
			p.fields = map[string]*place{}
		}
		if p.fields[name] == nil {
			p.fields[name] = &place{}
		}
		p = p.fields[name]
		if isList {
			if p.items == nil {
				p.items = &place{}
			}
			p = p.items
		}
	}
	p.path = path
	return p
}

// cursor follows the tokens of a document through a tree of places. Its memory
// is bounded by the depth of the tree, not that of the document.
type cursor struct {
	top *place
	// open has the containers that are open and in the tree. Inside the last of
	// them, skipped more are open that are not.
	open    []container
	skipped int
	// field is the place that the latest name leads to, if any.
	field *place
}

type container struct {
	*place
	isList bool
}

func (c *cursor) reset() { *c = cursor{top: c.top, open: c.open[:0]} }

// step returns the place of the value that a token is or starts, or nil.
func (c *cursor) step(t *token) *place {
	switch t.kind {
	case fieldName:
		if c.skipped == 0 && len(c.open) > 0 {
			c.field = c.open[len(c.open)-1].fields[string(t.head)]
		}
		return nil
	case containerEnd:
		if c.skipped > 0 {
			c.skipped--
		} else if len(c.open) > 0 {
			c.open = c.open[:len(c.open)-1]
		}
		return nil
	}
	here := c.here()
	c.field = nil
	if t.kind == objectStart || t.kind == arrayStart {
		if here == nil {
			c.skipped++
		} else {
			c.open = append(c.open, container{here, t.kind == arrayStart})
		}
	}
	return here
}

func (c *cursor) here() *place {
	switch {
	case c.skipped > 0:
		return nil
	case len(c.open) == 0:
		return c.top
	case c.open[len(c.open)-1].isList:
		return c.open[len(c.open)-1].items
	}
	return c.field
}
