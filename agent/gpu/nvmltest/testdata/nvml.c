// A stand-in for libnvidia-ml.so.1. nvmltest.go describes the scenarios.
#define NVML_NO_UNVERSIONED_FUNC_DEFS 1
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <unistd.h>

#include "nvml.h"

#define GIB (1ULL << 30)
#define API nvmlReturn_t
#define OK NVML_SUCCESS

// A handle points at one of these. Both MIG instances belong to GPU 0.
typedef struct { int number; bool instance; } unit;
static unit gpus[] = {{0}, {1}}, instances[] = {{0, true}, {1, true}};
static unit *unit_of(nvmlDevice_t d) { return (unit *)d.handle; }

// The file is read at every call, so that a test can change it at any time.
static bool scenario_matches(const char *name, size_t length) {
  char current[64] = "";
  FILE *f = fopen(SCENARIO_FILE, "r");
  if (!f) return false;
  fread(current, 1, sizeof current - 1, f);
  fclose(f);
  return strncmp(current, name, length) == 0;
}
static bool is(const char *name) { return scenario_matches(name, strlen(name) + 1); }
static bool divided(nvmlDevice_t d) { return unit_of(d) == gpus && scenario_matches("mig", 3); }
static void hang_while(const char *name) { while (is(name)) usleep(5000); }

static API fault(nvmlDevice_t d) {
  bool second = unit_of(d) == gpus + 1;
  hang_while("hanging");
  if (second) hang_while("hanging-gpu");
  if (second && is("lost")) return NVML_ERROR_GPU_IS_LOST;
  if (is("crashing")) { fputs("the driver gave up\n", stderr); _exit(3); }
  return is("unknown-error") ? NVML_ERROR_UNKNOWN : OK;
}
// READING starts every call that has to reach the device.
#define READING(d) do { API r = fault(d); if (r != OK) return r; } while (0)

API nvmlInit_v2(void) {
  hang_while("hanging-init");
  if (is("not-loaded")) return NVML_ERROR_DRIVER_NOT_LOADED;
  return is("version-mismatch") ? NVML_ERROR_LIB_RM_VERSION_MISMATCH : OK;
}
API nvmlDeviceGetCount_v2(unsigned *n) { *n = is("no-gpus") ? 0 : is("removed") ? 1 : 2; return OK; }
API nvmlDeviceGetHandleByIndex_v2(unsigned i, nvmlDevice_t *d) {
  if (i == 1 && is("lost")) return NVML_ERROR_GPU_IS_LOST;
  d->handle = (void *)&gpus[is("renumbered") ? 1 - i : i];
  return OK;
}
API nvmlDeviceGetUUID(nvmlDevice_t d, char *s, unsigned n) {
  snprintf(s, n, "%s-00000000-0000-0000-0000-%012d", unit_of(d)->instance ? "MIG" : "GPU", unit_of(d)->number);
  return OK;
}

#ifndef DRIVER_BARE

static unsigned first_pid(void) {
  const char *s = getenv("FAKE_NVML_PID");
  return s ? atoi(s) : 1;
}
static int unused(nvmlDevice_t d) { return is("one-unused") && unit_of(d)->number == 1; }
static unsigned busy(nvmlDevice_t d) { return is("idle") || is("bursty") || unused(d) ? 0 : 40 + unit_of(d)->number; }

API nvmlShutdown(void) { return OK; }
API nvmlDeviceGetUtilizationRates(nvmlDevice_t d, nvmlUtilization_t *u) {
  READING(d);
  if (divided(d)) return NVML_ERROR_NOT_SUPPORTED;
  *u = (nvmlUtilization_t){.gpu = busy(d), .memory = 10};
  return OK;
}
API nvmlDeviceGetMemoryInfo(nvmlDevice_t d, nvmlMemory_t *m) {
  READING(d);
  if (is("unified-memory")) return NVML_ERROR_NOT_SUPPORTED;
  if (divided(d) && is("mig-without-gpm")) return NVML_ERROR_NO_PERMISSION;
  m->total = (unit_of(d)->instance ? 20 : 80) * GIB;
  m->used = (divided(d) ? 2 : 1) * GIB;
  struct sysinfo host;
  if (is("host-memory") && sysinfo(&host) == 0) {
    m->total = (unsigned long long)host.totalram * host.mem_unit;
    m->used = m->total / 2;
  }
  m->free = m->total - m->used;
  return OK;
}

// list answers with count processes from pid on, each with the given memory.
static API list(unsigned *n, nvmlProcessInfo_t *rows, unsigned count, unsigned pid, unsigned long long bytes) {
  unsigned room = *n;
  *n = count;
  if (room < count) return NVML_ERROR_INSUFFICIENT_SIZE;
  if (is("sentinel")) bytes = NVML_VALUE_NOT_AVAILABLE;
  for (unsigned i = 0; i < count; i++) rows[i] = (nvmlProcessInfo_t){pid + i, bytes, ~0u, ~0u};
  return OK;
}
API nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t d, unsigned *n, nvmlProcessInfo_t *rows) {
  READING(d);
  if (divided(d)) return NVML_ERROR_NO_PERMISSION;
  if (unit_of(d)->instance) return list(n, rows, 1, first_pid() + unit_of(d)->number, GIB);
  if (unused(d)) return list(n, rows, 0, 0, 0);
  if (is("time-sliced")) return list(n, rows, 2, first_pid(), GIB / 2);
  return list(n, rows, 1, first_pid(), is("mps") ? GIB / 2 : GIB);
}

#ifndef DRIVER_MISSING_SYMBOLS

static unsigned long long now_micros(void) {
  struct timeval t;
  gettimeofday(&t, NULL);
  return t.tv_sec * 1000000ULL + t.tv_usec;
}

const char *nvmlErrorString(API r) { return "Stand-in error"; }
API nvmlSystemGetDriverVersion(char *s, unsigned n) { snprintf(s, n, "580.0"); return OK; }
API nvmlDeviceGetName(nvmlDevice_t d, char *s, unsigned n) {
  snprintf(s, n, unit_of(d)->instance ? "Stand-in MIG" : "Stand-in GPU");
  return OK;
}
API nvmlDeviceGetPciInfo_v3(nvmlDevice_t d, nvmlPciInfo_t *pci) {
  snprintf(pci->busId, sizeof pci->busId, "00000000:%02X:00.0", 0x17 + unit_of(d)->number);
  return OK;
}
API nvmlDeviceGetMinorNumber(nvmlDevice_t d, unsigned *minor) { *minor = 4 + unit_of(d)->number; return OK; }
API nvmlDeviceGetPowerUsage(nvmlDevice_t d, unsigned *mw) { READING(d); *mw = 250000; return OK; }
API nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t d, unsigned *mw) { READING(d); *mw = 700000; return OK; }
API nvmlDeviceGetTemperature(nvmlDevice_t d, nvmlTemperatureSensors_t s, unsigned *c) { READING(d); *c = 55; return OK; }
API nvmlDeviceGetTotalEccErrors(nvmlDevice_t d, nvmlMemoryErrorType_t type, nvmlEccCounterType_t c, unsigned long long *n) {
  READING(d);
  *n = type == NVML_MEMORY_ERROR_TYPE_CORRECTED ? 3 : 0;
  return OK;
}
API nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t d, unsigned long long *mj) {
  READING(d);
  if (is("no-energy-counter")) return NVML_ERROR_NOT_SUPPORTED;
  if (is("energy-failing")) return NVML_ERROR_UNKNOWN;
  *mj = is("energy-reset") ? 5 : 9000000000;
  return OK;
}
API nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t d, nvmlMemory_v2_t *m) {
  nvmlMemory_t older;
  API r = nvmlDeviceGetMemoryInfo(d, &older);
  if (r == OK) *m = (nvmlMemory_v2_t){m->version, older.total, GIB / 2, older.free - GIB / 2, older.used};
  return r;
}

// The compute process draws too, so that it appears in two lists.
API nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t d, unsigned *n, nvmlProcessInfo_t *rows) {
  return nvmlDeviceGetComputeRunningProcesses_v3(d, n, rows);
}
API nvmlDeviceGetMPSComputeRunningProcesses_v3(nvmlDevice_t d, unsigned *n, nvmlProcessInfo_t *rows) {
  READING(d);
  return list(n, rows, is("mps") ? 2 : 0, first_pid() + 1, GIB / 4);
}

API nvmlDeviceGetSamples(nvmlDevice_t d, nvmlSamplingType_t type, unsigned long long since,
                         nvmlValueType_t *value_type, unsigned *n, nvmlSample_t *rows) {
  READING(d);
  if (divided(d)) return NVML_ERROR_NOT_SUPPORTED;
  unsigned long long now = now_micros();
  if (is("idle") || since > now) return NVML_ERROR_NOT_FOUND;
  *value_type = NVML_VALUE_TYPE_UNSIGNED_INT;
  *n = 2;
  if (!rows) return OK;
  rows[0] = rows[1] = (nvmlSample_t){now, {.uiVal = busy(d)}};
  if (is("bursty")) rows[0].sampleValue.uiVal = 100;
  if (is("junk-samples")) rows[0].sampleValue.uiVal = 4000;
  return OK;
}
API nvmlDeviceGetProcessUtilization(nvmlDevice_t d, nvmlProcessUtilizationSample_t *rows, unsigned *n, unsigned long long since) {
  READING(d);
  if (divided(d)) return NVML_ERROR_NOT_SUPPORTED;
  unsigned long long now = now_micros();
  if (is("idle") || is("no-process-samples") || unused(d) || since > now) return NVML_ERROR_NOT_FOUND;
  if (!rows || is("growing-samples")) {
    *n += 3;
    return NVML_ERROR_INSUFFICIENT_SIZE;
  }
  *n = 0;
  rows[(*n)++] = (nvmlProcessUtilizationSample_t){first_pid(), now, 40};
  if (is("blank-samples")) rows[(*n)++] = (nvmlProcessUtilizationSample_t){first_pid(), 0, 0};
  if (is("time-sliced")) rows[(*n)++] = (nvmlProcessUtilizationSample_t){first_pid() + 1, now, 40};
  if (is("junk-samples")) {
    rows[(*n)++] = (nvmlProcessUtilizationSample_t){first_pid(), now, 4000};
    rows[(*n)++] = (nvmlProcessUtilizationSample_t){987654321, ~0ULL, 50};
  }
  return OK;
}

typedef struct { unit *gpu; int delivered; } event_set;
API nvmlEventSetCreate(nvmlEventSet_t *set) { set->handle = calloc(1, sizeof(event_set)); return OK; }
API nvmlEventSetFree(nvmlEventSet_t set) { free(set.handle); return OK; }
API nvmlDeviceRegisterEvents(nvmlDevice_t d, unsigned long long types, nvmlEventSet_t set) {
  ((event_set *)set.handle)->gpu = unit_of(d);
  return OK;
}
API nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t *event, unsigned timeout) {
  event_set *s = (event_set *)set.handle;
  if (is("lost")) return NVML_ERROR_GPU_IS_LOST;  // Whichever GPU it is.
  if (!is("xid") || s->gpu != gpus || s->delivered == 2) return NVML_ERROR_TIMEOUT;
  event->eventType = nvmlEventTypeXidCriticalError;
  event->eventData = s->delivered++ ? 31 : 13;
  return OK;
}

API nvmlDeviceGetMigMode(nvmlDevice_t d, unsigned *current, unsigned *pending) {
  *current = *pending = divided(d) ? NVML_DEVICE_MIG_ENABLE : NVML_DEVICE_MIG_DISABLE;
  return OK;
}
API nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t d, unsigned *n) { *n = 7; return OK; }
API nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t d, unsigned i, nvmlDevice_t *instance) {
  if (i > 1 || (i == 0 && is("mig-redivided"))) return NVML_ERROR_NOT_FOUND;
  instance->handle = (void *)&instances[i];
  return OK;
}
API nvmlDeviceGetGpuInstanceId(nvmlDevice_t d, unsigned *id) { *id = 1 + unit_of(d)->number; return OK; }
API nvmlDeviceGetAttributes_v2(nvmlDevice_t d, nvmlDeviceAttributes_t *a) {
  a->gpuInstanceSliceCount = a->computeInstanceSliceCount = 3 - unit_of(d)->number;
  return OK;
}

// Two samples for each instance are enough, so a leak soon runs out of them.
typedef struct { unsigned instance_id; unsigned long long micros; } gpm_sample;
static int gpm_samples_left = 4;
API nvmlGpmQueryDeviceSupport(nvmlDevice_t d, nvmlGpmSupport_t *s) { s->isSupportedDevice = !is("mig-without-gpm"); return OK; }
API nvmlGpmSampleAlloc(nvmlGpmSample_t *s) {
  if (gpm_samples_left == 0) return NVML_ERROR_MEMORY;
  gpm_samples_left--;
  s->handle = malloc(sizeof(gpm_sample));
  return OK;
}
API nvmlGpmSampleFree(nvmlGpmSample_t s) { gpm_samples_left++; free(s.handle); return OK; }
API nvmlGpmMigSampleGet(nvmlDevice_t d, unsigned id, nvmlGpmSample_t s) {
  *(gpm_sample *)s.handle = (gpm_sample){id, now_micros()};
  return OK;
}
API nvmlGpmMetricsGet(nvmlGpmMetricsGet_t *query) {
  gpm_sample *from = (gpm_sample *)query->sample1.handle, *to = (gpm_sample *)query->sample2.handle;
  if (from->instance_id != to->instance_id || to->micros <= from->micros + 100000) return NVML_ERROR_INVALID_ARGUMENT;
  query->metrics[0].nvmlReturn = is("mig-metric-fails") ? NVML_ERROR_NOT_SUPPORTED : OK;
  query->metrics[0].value = 70.0 / to->instance_id;
  return OK;
}

#endif  // DRIVER_MISSING_SYMBOLS
#endif  // DRIVER_BARE
