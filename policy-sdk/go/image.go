package policy

import (
	"fmt"
	"strings"
)

// The grammar is checked by hand, which keeps the regexp package out of every module.
const (
	dockerHub  = "docker.io"
	lowerHex   = decimalDigits + "abcdef"
	upperCase  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	lowerAlnum = decimalDigits + "abcdefghijklmnopqrstuvwxyz"

	badHost = "the registry is not a host with an optional port"
	badPath = "a repository is up to 255 lower-case letters and digits, joined by '.', '_', '-' or '/'"
)

// Image is a reference, normalised as container runtimes do: nginx, docker.io/nginx and
// index.docker.io/library/nginx are equal. Tag and Digest are empty if it has none.
type Image struct {
	Registry, Path, Tag, Digest string
}

// ParseImage reads an image reference.
func ParseImage(text string) (Image, error) {
	named, digest, hasDigest := strings.Cut(text, "@")
	host, rest, hasSlash := strings.Cut(named, "/")
	if !hasSlash || !looksLikeHost(host) {
		host, rest = dockerHub, named
	}
	path, tag, hasTag := strings.Cut(rest, ":")
	registry := registryOf(host)
	if registry == dockerHub && !strings.Contains(path, "/") {
		path = "library/" + path
	}
	switch {
	case len(text) == 64 && consistsOf(text, lowerHex):
		return Image{}, badImage(text, "it is a bare image id")
	case !isHost(host):
		return Image{}, badImage(text, badHost)
	case !isPath(path):
		return Image{}, badImage(text, badPath)
	case hasTag && !isTag(tag):
		return Image{}, badImage(text, "a tag is 1 to 128 letters, digits, '_', '.' or '-'")
	case hasDigest && !isDigest(digest):
		return Image{}, badImage(text, "a digest is sha256: and 64 lower-case hex digits")
	}
	return Image{registry, path, tag, digest}, nil
}

// IsLatest reports whether a pull follows the tag latest, written or implied. A digest wins over any tag.
func (i Image) IsLatest() bool { return i.Digest == "" && (i.Tag == "" || i.Tag == "latest") }

// String is the reference in full.
func (i Image) String() string {
	text := i.Registry + "/" + i.Path
	if i.Tag != "" {
		text += ":" + i.Tag
	}
	if i.Digest != "" {
		text += "@" + i.Digest
	}
	return text
}

// MarshalText implements [encoding.TextMarshaler].
func (i Image) MarshalText() ([]byte, error) { return []byte(i.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (i *Image) UnmarshalText(text []byte) (err error) {
	*i, err = ParseImage(string(text))
	return err
}

// ImagePrefix is a registry, or a repository and all below it. It matches whole segments only.
//
// On Docker Hub, nginx is the official image, bitnami/ is an organisation, and docker.io/nginx is either.
type ImagePrefix struct {
	text, name, official string
}

// ParseImagePrefix reads a prefix.
func ParseImagePrefix(text string) (ImagePrefix, error) {
	trimmed := strings.TrimSuffix(text, "/")
	host, path, _ := strings.Cut(trimmed, "/")
	hasHost := looksLikeHost(host)
	if !hasHost {
		host, path = dockerHub, trimmed
	}
	registry := registryOf(host)
	switch {
	case strings.Contains(text, "*"):
		return ImagePrefix{}, badImage(text, "a prefix takes no wildcard, and matches all that is below it")
	case strings.ContainsAny(path, ":@") || strings.Contains(text, "://"):
		return ImagePrefix{}, badImage(text, "a prefix has no scheme, tag or digest")
	case !isHost(host):
		return ImagePrefix{}, badImage(text, badHost)
	case hasHost && path == "":
		return ImagePrefix{text: text, name: registry}, nil
	case !isPath(path):
		return ImagePrefix{}, badImage(text, badPath)
	}
	prefix := ImagePrefix{text: text, name: registry + "/" + path}
	if registry == dockerHub && !strings.Contains(path, "/") && trimmed == text {
		prefix.official = registry + "/library/" + path
		if !hasHost {
			prefix.name = prefix.official
		}
	}
	return prefix, nil
}

// Matches reports whether the image is at or below the prefix.
func (p ImagePrefix) Matches(image Image) bool {
	name := withPlainPort(image.Registry + "/" + image.Path)
	return name == p.official || p.name != "" && strings.HasPrefix(name+"/", withPlainPort(p.name+"/"))
}

// String is the prefix as it was written.
func (p ImagePrefix) String() string { return p.text }

// MarshalText implements [encoding.TextMarshaler].
func (p ImagePrefix) MarshalText() ([]byte, error) { return []byte(p.text), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *ImagePrefix) UnmarshalText(text []byte) (err error) {
	*p, err = ParseImagePrefix(string(text))
	return err
}

func badImage(text, problem string) error {
	return fmt.Errorf("%.512q is not a valid image name: %s", text, problem)
}

func consistsOf(text, alphabet string) bool {
	return text != "" && strings.TrimLeft(text, alphabet) == ""
}

func looksLikeHost(segment string) bool {
	return segment == "localhost" || strings.ContainsAny(segment, ".:"+upperCase)
}

func registryOf(host string) string {
	switch lower := strings.ToLower(host); {
	case !looksLikeHost(lower):
		// Written in lower case, it would be an organisation on Docker Hub.
		return strings.ToUpper(host)
	case lower == "index.docker.io":
		return dockerHub
	default:
		return lower
	}
}

func cutPort(host string) (name, port string) {
	if colon := strings.LastIndexByte(host, ':'); colon >= 0 && consistsOf(host[colon+1:], decimalDigits) {
		return host[:colon], host[colon+1:]
	}
	return host, ""
}

// withPlainPort gives a repository's name with one spelling of its port.
func withPlainPort(name string) string {
	host, path, _ := strings.Cut(name, "/")
	host, port := cutPort(host)
	if port == "" {
		return name
	}
	if port = strings.TrimLeft(port, "0"); port == "443" {
		return host + "/" + path
	}
	return host + ":" + port + "/" + path
}

func isHost(host string) bool {
	name, _ := cutPort(host)
	if address, found := strings.CutPrefix(name, "["); found {
		address, found = strings.CutSuffix(address, "]")
		return found && consistsOf(address, lowerHex+"ABCDEF:")
	}
	for label := range strings.SplitSeq(name, ".") {
		if !consistsOf(label, lowerAlnum+upperCase+"-") || strings.Trim(label, "-") != label {
			return false
		}
	}
	return true
}

func isPath(path string) bool {
	for rest := path; len(path) <= 255; {
		afterWord := strings.TrimLeft(rest, lowerAlnum)
		if afterWord == "" || afterWord == rest {
			return afterWord != rest
		}
		rest = strings.TrimLeft(afterWord, "./_-")
		switch separator := afterWord[:len(afterWord)-len(rest)]; separator {
		case ".", "/", "_", "__":
		default:
			if !consistsOf(separator, "-") {
				return false
			}
		}
	}
	return false
}

func isTag(tag string) bool {
	return len(tag) <= 128 && consistsOf(tag, lowerAlnum+upperCase+"_.-") && tag[0] != '.' && tag[0] != '-'
}

func isDigest(digest string) bool {
	algorithm, hex, _ := strings.Cut(digest, ":")
	return consistsOf(hex, lowerHex) && len(hex) == map[string]int{"sha256": 64, "sha384": 96, "sha512": 128}[algorithm]
}
