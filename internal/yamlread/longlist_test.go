package yamlread

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

// repeated writes a format, whose %[1]d is a count, until the text is a few batches long.
func repeated(format string) string {
	var text strings.Builder
	for i := 0; text.Len() < 2*batchSize+1000; i++ {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

// dump writes a value with the line of each scalar.
func dump(out *strings.Builder, v Value) {
	switch {
	case v.IsList():
		out.WriteString("[")
		for item := range v.Items() {
			dump(out, item)
		}
		out.WriteString("]")
	case v.IsMap():
		out.WriteString("{")
		for _, pair := range v.Pairs() {
			dump(out, pair.Name)
			dump(out, pair.Value)
		}
		out.WriteString("}")
	default:
		fmt.Fprintf(out, "%d:%q ", v.Line(), v.Raw())
	}
}

func TestALongListReadsAsIfItWereParsedWhole(t *testing.T) {
	pad := strings.Repeat("x", 200)
	for name, c := range map[string]struct {
		text string
		// cutOut is the number of lists that are parsed in batches.
		cutOut int
	}{
		"dashes":          {"a:\n  b:\n" + repeated("    - {k: %d"+pad+"}\n") + "c: 1\n", 1},
		"CRLF":            {"\ufeffa: 1 # see: [\r\nb:\r\n" + repeated("- k: %d\r\n  l:\r\n  - "+pad+"\r\n\r\n# - x\r\n") + "c: 1", 1},
		"two lists":       {"a:\n" + repeated(" - %d"+pad+"\n") + "b:\n" + repeated(" - %d"+pad+"\n"), 2},
		"JSON":            {`{"a":{"b":[` + repeated(`{"k":"%d\"],'`+pad+`","l":[1,2]},`) + `{}]},"c":1}`, 1},
		"brackets":        {"a: [\n" + repeated("  {k: it's%d, l: 'a''],"+pad+"'}, # ], \"\n") + "]\nb: 1", 1},
		"earlier anchor":  {"a: &a {x: 1}\nb:\n" + repeated("- {<<: *a, k: %d"+pad+"}\n"), 1},
		"anchor inside":   {"b:\n- &a {x: 1}\n" + repeated("- {<<: *a, k: %d"+pad+"}\n"), 1},
		"alias afterward": {"b:\n- &a 1\n" + repeated("- %d"+pad+"\n") + "c: *a", 0},
		"anchor again":    {"a: &a 1\nb:\n- &a 2\n" + repeated("- %d"+pad+"\n") + "c: *a", 0},
		"only text":       {"a: |\n" + repeated("  - %d"+pad+"\n") + "b: 1", 0},
		"first on a line": {"a:\n  - - x\n" + repeated("    - %d"+pad+"\n"), 0},
	} {
		t.Run(name, func(t *testing.T) {
			documents, err := parseDocuments([]byte(c.text))
			if err != nil {
				t.Fatal(err)
			}
			var got, want strings.Builder
			dump(&want, new(File).value(documents[0]))
			file, root := Parse("f", []byte(c.text))
			dump(&got, root)
			if file.Err() != nil || got.String() != want.String() {
				t.Errorf("%v\n got %.300s\nwant %.300s", file.Err(), &got, &want)
			}
			if len(file.longLists) != c.cutOut {
				t.Errorf("%d lists were cut out, want %d", len(file.longLists), c.cutOut)
			}
		})
	}
}

func TestASyntaxErrorInALongListHasItsLine(t *testing.T) {
	text := "a: 1\nb:\n" + repeated("- %d"+strings.Repeat("x", 200)+"\n")
	file, root := Parse("f", []byte(text+"- *nowhere\n"))
	dump(new(strings.Builder), root)
	want := fmt.Sprintf("f:%d: not valid YAML: a value starts with *", strings.Count(text, "\n")+1)
	err := file.Err()
	if err == nil || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestALongListIsNotHeldInMemoryWhole(t *testing.T) {
	liveHeap := func() int {
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	const items = 50_000
	text := []byte("keys:\n" + strings.Repeat("- {sha256: "+strings.Repeat("a", 64)+", plan: pro, account: acme}\n", items))
	before := liveHeap()
	_, root := Parse("f", text)
	seen := 0
	for range root.Fields("keys").Get("keys").Items() {
		seen++
		if seen != items/2 {
			continue
		}
		// The nodes of the whole list would take ten times its text.
		if grown := liveHeap() - before; grown > 2*len(text) {
			t.Errorf("reading %d bytes keeps %d", len(text), grown)
		}
	}
	if seen != items {
		t.Errorf("read %d items, want %d", seen, items)
	}
}
