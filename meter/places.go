package meter

import "strings"

// place is a position in a JSON document, in a tree of the positions that are
// of interest. A value elsewhere is ignored, whatever its name: this is what
// keeps JSON that a client has echoed from passing for usage.
type place struct {
	// path leads here from the top, with dots between names and "[]" for any
	// item of a list. It is "" for a place that only leads to others.
	path   string
	fields map[string]*place
	items  *place

	// signs are what a value here says in a request, and answerField what it says in an answer.
	signs []sign
	answerField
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

// cursor follows the tokens of a document through a tree of places. It keeps
// nothing for the containers that are outside the tree.
type cursor struct {
	top *place
	// foldsNames says that the tree has folded names, and that "*" in it is any other.
	foldsNames bool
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

func (c *cursor) reset() { *c = cursor{top: c.top, foldsNames: c.foldsNames, open: c.open[:0]} }

// step returns the place of the value that a token is or starts, or nil.
func (c *cursor) step(t *token) *place {
	switch t.kind {
	case fieldName:
		if c.skipped == 0 && len(c.open) > 0 {
			c.field = c.named(c.open[len(c.open)-1].place, t.head)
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

func (c *cursor) named(parent *place, name []byte) *place {
	if !c.foldsNames || parent.fields == nil {
		return parent.fields[string(name)]
	}
	var buffer [64]byte
	child := parent.fields[string(appendFolded(buffer[:0], name))]
	if child == nil {
		return parent.fields["*"]
	}
	return child
}

func (c *cursor) inList() bool { return c.open[len(c.open)-1].isList }

func (c *cursor) here() *place {
	switch {
	case c.skipped > 0:
		return nil
	case len(c.open) == 0:
		return c.top
	case c.inList():
		return c.open[len(c.open)-1].items
	}
	return c.field
}
