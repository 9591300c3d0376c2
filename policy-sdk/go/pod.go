package policy

import (
	"errors"
	"slices"
)

// Where Kubernetes' own kinds keep a Pod's metadata and spec.
var podRoots = [][]string{{}, {"spec", "template"}, {"spec", "jobTemplate", "spec", "template"}, {"template"}}

// Pod is a Pod, or a pod template.
type Pod struct {
	Metadata, Spec Field
}

// Pod reads an object as a Pod, or reads its pod template. If it has neither, the hook fails.
func (f Field) Pod() Pod {
	for _, keys := range podRoots {
		root := f.Get(keys...)
		if spec := root.Get("spec"); spec.Get("containers").IsSet() {
			return Pod{root.Get("metadata"), spec}
		}
	}
	if f.reader != nil {
		f.Get("spec", "containers").fail(errors.New("it is missing, and this policy is for Pods"))
	}
	return Pod{f.Get("metadata"), f.Get("spec")}
}

// Containers lists every container: init, then app, then ephemeral.
func (p Pod) Containers() []Field {
	return slices.Concat(
		p.Spec.Get("initContainers").Items(),
		p.Spec.Get("containers").Items(),
		p.Spec.Get("ephemeralContainers").Items(),
	)
}
