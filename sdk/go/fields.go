package remit

// A short way to write the schema of a tool's arguments.

import "strings"

// Field is one argument of a [Tool].
type Field struct {
	// Name ends in `?` if the argument is optional.
	Name string
	// Type is a JSON Schema type or `evidence`. It ends in `[]` for a list.
	Type  string
	About string
}

// Fields builds a JSON Schema for a tool's arguments.
//
//	remit.Fields(remit.Field{Name: "path", Type: "string", About: "The file to measure."})
func Fields(fields ...Field) map[string]any {
	properties := map[string]any{}
	required := []string{}
	for _, field := range fields {
		name, isOptional := strings.CutSuffix(field.Name, "?")
		schema := schemaOf(field.Type)
		schema["description"] = field.About
		properties[name] = schema
		if !isOptional {
			required = append(required, name)
		}
	}
	return map[string]any{"type": "object", "properties": properties, "required": required}
}

func schemaOf(typeName string) map[string]any {
	if element, isList := strings.CutSuffix(typeName, "[]"); isList {
		return map[string]any{"type": "array", "items": schemaOf(element)}
	}
	if typeName == "evidence" {
		return map[string]any{"type": "string", "format": "evidence-uri"}
	}
	return map[string]any{"type": typeName}
}
