package kuberecord

import "bytes"

// Renewal is a cheaper Replacement for the commonest write, which changes only a Lease's
// time and sequence number. It returns nil for any other, and if it can't be sure where those are.
func (o *Object) Renewal(next *Fields) []byte {
	renewed := o.Fields
	renewed.Spec.Renewed, renewed.Mark.Seq = next.Spec.Renewed, next.Mark.Seq
	if o.kind != Lease || renewed != *next {
		return nil
	}
	return replaceOnly(replaceOnly(o.data, o.markMember(), next.markMember()), o.renewedMember(), next.renewedMember())
}

// These can't be found inside a JSON string, where their quotes would be escaped.

func (f *Fields) markMember() []byte {
	return append([]byte(`"`+MarkAnnotation+`":`), encode(f.Mark.text())...)
}

func (f *Fields) renewedMember() []byte {
	return f.Spec.Renewed.AppendFormat(make([]byte, 0, 48), `"renewTime":`+microLayout)
}

// replaceOnly returns nil unless data has old exactly once.
func replaceOnly(data, old, replacement []byte) []byte {
	if bytes.Count(data, old) != 1 {
		return nil
	}
	return bytes.Replace(data, old, replacement, 1)
}
