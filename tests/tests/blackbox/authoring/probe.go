// Does what the object's name asks for, and writes what it saw into an annotation or a check's message.
package main

import (
	cryptorand "crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	oldrand "math/rand"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"example.com/go-needs/policy/adds"
	"example.com/go-needs/policy/gates"
	"stile/policy"
)

var (
	configured int64
	hidden     = []string{}
)

func withProbe(p policy.Policy[Settings]) policy.Policy[Settings] {
	p.Capabilities = []string{
		"lookup:ConfigMap", "lookup:*", "imageSignatures", "imageMetadata", "authorizer", "podPolicies", "create:ConfigMap", "write:*",
	}
	p.Mutate, p.Validate, p.Check, p.Reconcile = mutate, fleet, check, reconcile
	p.HooksInUse = func(settings Settings) []string {
		configured = time.Now().UnixNano()
		if settings.Label == "reconcile" {
			return []string{"reconcile"}
		}
		return []string{"mutate", "validate", "check"}
	}
	return p
}

// hide tells what an earlier evaluation hid, hides the Pod's secret, and ends as the Pod says.
func hide(review *policy.Review) string {
	annotations, found := review.Pod().Metadata.Get("annotations"), hidden
	if secret, ok := os.LookupEnv("SECRET"); ok {
		found = append(found, secret)
	}
	hidden = append(hidden, annotations.Get("secret").String())
	os.Setenv("SECRET", annotations.Get("secret").String())
	switch ending := annotations.Get("ending").String(); ending {
	case "raise":
		panic("on purpose")
	case "print":
		fmt.Println("printed")
	case "large", "grow", "exhaust":
		hidden = append(hidden, strings.Repeat("x", map[string]int{"large": 1 << 20, "grow": 16 << 20, "exhaust": 1 << 30}[ending]))
	case "exit":
		os.Exit(1)
	case "loop":
		for {
		}
	}
	random := []any{rand.Uint64(), oldrand.Uint64(), cryptorand.Text()}
	text, _ := json.Marshal(map[string]any{"found": found, "configured": configured, "random": random})
	return string(text)
}

func attempt(action string, review *policy.Review) string {
	pod := review.Pod()
	first := pod.Containers()[0]
	image, _ := first.Get("image").Image()
	given := func(key string) string {
		text, _ := pod.Metadata.Get("annotations", key).Text()
		return text
	}
	switch action {
	case "hide":
		return hide(review)
	case "print":
		fmt.Println("said on stdout \xff")
		fmt.Fprintln(os.Stderr, "säid on stderr")
	case "clock":
		began := time.Now()
		time.Sleep(time.Hour)
		return fmt.Sprint(began.Sub(review.Now()).Round(time.Second), time.Since(began).Round(time.Second))
	case "file":
		_, err := os.ReadDir("/")
		return fmt.Sprint(err != nil)
	case "collect":
		// The host's answers are allocated while goroutines take turns with the collector.
		names := make(chan string)
		for range 4 {
			go func() {
				for range 100 {
					hidden = []string{strings.Repeat("x", 32<<10)}
					names <- review.Schema(pod.Spec.Get("containers")).Get("patchMergeKey").String()
				}
			}()
		}
		count := 0
		for range 400 {
			count += strings.Count(<-names, "name")
		}
		runtime.GC()
		return fmt.Sprint(count)
	case "panic":
		map[int]int(nil)[0] = 1
	case "deadlock":
		select {}
	case "sdk":
		cpu, _ := first.Get("resources", "limits", "cpu").Quantity()
		review.Logf("said through the SDK")
		review.Remove(first.Get("tty"))
		review.Remove(first.Get("stdin"))
		review.Insert(pod.Spec.Get("containers"), 0, map[string]any{"name": "before", "image": image})
		review.Append(pod.Spec.Get("containers"), map[string]any{"name": "after", "image": image})
		if official, _ := policy.ParseImagePrefix("nginx"); official.Matches(image) {
			return cpu.Add(policy.MustParseQuantity("0.2")).String() + " official"
		}
	case "lookup":
		var saw []string
		for _, one := range review.Lookup(policy.Query{
			Kind:      "ConfigMap",
			Namespace: "shop",
			Labels:    &policy.Selector{MatchLabels: map[string]string{"tier": "gold"}},
			Having:    &policy.Having{Path: "/data/*", Value: "yes"},
			Fields:    []string{"/metadata"},
		}) {
			saw = append(saw, fmt.Sprintf("%s:%d", one.Get("metadata", "name"), len(maps.Collect(one.Entries()))))
		}
		return strings.Join(saw, " ")
	case "verify":
		digest, refusal := review.VerifyImage(image, map[string]any{"keys": []any{pod.Metadata.Get("annotations", "key")}})
		if refusal != nil {
			return "refused: " + refusal.Error()
		}
		return digest
	case "attestations":
		attested, refusal := review.Attestations(image, map[string]any{"keys": []string{given("key")}})
		if refusal != nil {
			return fmt.Sprintf("refused: %v, %t", refusal, attested.IsSet())
		}
		critical, _ := attested.Get("statements").Items()[0].Get("predicate", "critical").Int()
		return fmt.Sprintf("%s %d", attested.Get("digest"), critical)
	case "metadata":
		metadata, refusal := review.ImageMetadata(image)
		if refusal != nil {
			return fmt.Sprintf("refused: %v, %t", refusal, metadata.IsSet())
		}
		return fmt.Sprintf("%s %s %t", metadata.Get("digest"), metadata.Get("config", "config", "User"), metadata.Get("index").IsSet())
	case "authorize":
		user := review.Request().Get("userInfo")
		status := review.Authorize(map[string]any{
			"user":               user.Get("username"),
			"groups":             user.Get("groups"),
			"resourceAttributes": json.RawMessage(given("attributes")),
		})
		allowed, isSet := status.Get("allowed").Bool()
		return fmt.Sprintf("%t %t %s", allowed, isSet, status.Get("reason"))
	case "audit":
		review.AuditAnnotation("early", "in Mutate")
	case "get":
		return review.Get(given("kind"), given("namespace"), given("name"), "/metadata/uid").Get("metadata", "uid").String()
	case "list":
		return fmt.Sprint(len(review.Lookup(policy.Query{Kind: "ConfigMap", Namespace: given("namespace")})))
	case "asks":
		zone, _ := review.TimeZone("Asia/Tokyo")
		others := policy.Query{Kind: "ConfigMap", AllNamespaces: true, Except: [][2]string{{"shop", "a"}}}
		return fmt.Sprintf("%s %s %s %v",
			review.Now().In(zone).Format("-07:00"),
			review.Schema(pod.Spec.Get("containers")).Get("patchMergeKey"),
			review.SchemaOf("apps/v1", "Deployment", "/spec/replicas").Get("type"),
			review.Sum(others, policy.CountObjects()))
	}
	return ""
}

func mutate(settings Settings, review *policy.Review) error {
	metadata := review.Pod().Metadata
	switch name := metadata.Get("name").String(); name {
	case "adds":
		return adds.Policy.Mutate(adds.Settings(settings), review)
	case "web":
	default:
		review.Set(metadata.Get("annotations", "saw"), attempt(name, review))
	}
	return nil
}

func check(settings Settings, review *policy.WorkloadReview) (policy.Answer, error) {
	switch name := review.Object().Get("metadata", "name").String(); {
	case name == "silent":
		return policy.Answer{}, nil
	case name != "sees":
		return gates.Policy.Check(gates.Settings(settings), review)
	case review.IsReady() && review.IsAdmitted():
		message := fmt.Sprintf("%s of %s runs", review.CheckName(), strings.Join(review.Siblings(), " "))
		return policy.Answer{State: policy.Ready, Message: message}, nil
	case len(review.Objects()) > 0:
		return policy.Answer{State: policy.Retry, Message: review.Objects()[0].Get("data", "news").String(), Objects: []any{}}, nil
	}
	podSet := review.PodSets()[0]
	saw := fmt.Sprintln(
		podSet.Name, podSet.Count, podSet.Pod.Spec.Get("nodeSelector", "pool"), podSet.Refusals[0].Rule,
		review.LocalQueue().Get("metadata", "name"), review.ClusterQueue().Get("metadata", "name"),
		slices.Collect(maps.Keys(review.Flavors()))[0], review.Now().Hour(), review.Attempt(),
		review.Lookup(policy.Query{Kind: "ConfigMap", AllNamespaces: true})[0].Get("metadata", "name"),
	)
	wanted := json.RawMessage(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "wanted"}}`)
	return policy.Answer{State: policy.Pending, Message: strings.TrimSpace(saw), After: 90 * time.Second, Objects: []any{wanted}}, nil
}

func fleet(settings Settings, review *policy.Review) error {
	object := review.Object()
	if key, ok := object.Get("metadata", "annotations", "audit").Text(); ok {
		review.AuditAnnotation(key, "säw "+object.Get("metadata", "name").String()+"\xff")
	}
	if object.Get("kind").String() != "Fleet" {
		return validate(settings, review)
	}
	labels, replicas := object.Get("metadata", "labels"), object.Get("spec", "replicas")
	if count, _ := replicas.Int(); count > 20 {
		review.Violationf("label", replicas, "%d is too many", count)
	} else if count < 3 {
		review.Violation("label", replicas, "too few")
	}
	if team, _ := labels.Get("team").Text(); team != "a" && team != "b" {
		review.Violation("label", labels.Get("team"), "no such team")
	}
	for key, label := range labels.Entries() {
		if strings.HasPrefix(key, "legacy-") {
			review.Violation("label", label, "a legacy label")
		}
	}
	for _, host := range object.Get("spec", "hosts").Items() {
		if !strings.HasSuffix(host.String(), ".test") {
			review.RestsOn(policy.Basis{Values: []string{"/object" + host.Path()}})
			review.Violation("label", host, "a foreign host")
		}
	}
	return nil
}

func reconcile(_ Settings, review *policy.Review) (*policy.Writes, error) {
	if review.Object().Get("metadata", "name").String() == "silent" {
		return nil, nil
	}
	writes := &policy.Writes{Incomplete: "no source", After: time.Second / 2}
	writes.Apply(json.RawMessage(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "new", "namespace": "shop"}}`))
	writes.Patch(review.Object(), policy.PatchOp{Op: "add", Path: "/data", Value: map[string]string{"seen": "yes"}})
	writes.Delete(review.Get("ConfigMap", "shop", "old"))
	return writes, nil
}
