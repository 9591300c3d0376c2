//! Reading and writing files of Kubernetes objects.
