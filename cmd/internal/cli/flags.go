package cli

import (
	"errors"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/plangate/plangate/keys"
)

// textFlags and textPointerFlags make kong read a keys.Text as it is typed, and not as JSON.
var (
	textFlags        = kong.TypeMapper(reflect.TypeFor[keys.Text](), kong.MapperFunc(decodeText))
	textPointerFlags = kong.TypeMapper(reflect.TypeFor[*keys.Text](), kong.MapperFunc(decodeText))
)

func decodeText(ctx *kong.DecodeContext, target reflect.Value) error {
	var text string
	err := ctx.Scan.PopValueInto("text", &text)
	reflect.Indirect(target).SetString(strings.TrimSpace(text))
	return err
}

// emptyValues gives each flag and argument one rule for an empty value, which is
// most often a shell variable that was not set. It must follow kong.DefaultEnvars.
//
// A flag that points to text changes a field, and an empty value clears that. Any
// other refuses one. An empty PLANGATE_ variable counts as not set.
var emptyValues = kong.PostBuild(func(parser *kong.Kong) error {
	return kong.Visit(parser.Model, func(node kong.Visitable, next kong.Next) error {
		value, isValue := node.(*kong.Value)
		if isValue {
			value.Tag.Envs = slices.DeleteFunc(slices.Clone(value.Tag.Envs), isSetButBlank)
			if refusesEmpty(value) {
				value.Mapper = notEmpty{value.Mapper}
				// kong would pass an empty default to the mapper too.
				value.HasDefault = value.Default != ""
			}
		}
		return next(nil)
	})
})

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

func isSetButBlank(variable string) bool {
	text, isSet := os.LookupEnv(variable)
	return isSet && isBlank(text)
}

func clearsAField(value *kong.Value) bool {
	t := value.Target.Type()
	return t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.String
}

func refusesEmpty(value *kong.Value) bool {
	// A list of arguments is passed on as it is: a shell's completion sends empty words.
	isArgumentList := value.Flag == nil && value.IsSlice()
	return !value.IsBool() && !isArgumentList && !clearsAField(value)
}

// notEmpty refuses an empty value, and leaves any other to its Mapper.
type notEmpty struct{ kong.Mapper }

// Decode implements kong.Mapper.
func (m notEmpty) Decode(ctx *kong.DecodeContext, target reflect.Value) error {
	text, isText := ctx.Scan.Peek().Value.(string)
	if isText && isBlank(text) {
		return errors.New("the value is empty")
	}
	return m.Mapper.Decode(ctx, target)
}
