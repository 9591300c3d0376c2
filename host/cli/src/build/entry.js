import policy from "../../policy.js";
import { guest } from "./js/guest.js";

export const { describe, configure, mutate, validate, check, reconcile } = guest(policy);
