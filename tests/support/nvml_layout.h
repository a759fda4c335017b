// Compiles only if our declarations of NVML agree with NVIDIA's nvml.h.

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include <cstddef>
#include <type_traits>

#include "io/nvml/abi.h"

using namespace gputally::nvml::abi;

#define FIELD(Ours, our_field, Theirs, their_field)                           \
  static_assert(offsetof(Ours, our_field) == offsetof(Theirs, their_field) && \
                sizeof(Ours::our_field) == sizeof(Theirs::their_field))

static_assert(sizeof(MemoryV1) == sizeof(nvmlMemory_t));
FIELD(MemoryV1, total, nvmlMemory_t, total);
FIELD(MemoryV1, free, nvmlMemory_t, free);
FIELD(MemoryV1, used, nvmlMemory_t, used);

static_assert(sizeof(MemoryV2) == sizeof(nvmlMemory_v2_t) && MemoryV2{}.version == nvmlMemory_v2);
FIELD(MemoryV2, total, nvmlMemory_v2_t, total);
FIELD(MemoryV2, reserved, nvmlMemory_v2_t, reserved);
FIELD(MemoryV2, free, nvmlMemory_v2_t, free);
FIELD(MemoryV2, used, nvmlMemory_v2_t, used);

static_assert(sizeof(Utilization) == sizeof(nvmlUtilization_t));
FIELD(Utilization, gpu, nvmlUtilization_t, gpu);
FIELD(Utilization, memory, nvmlUtilization_t, memory);

static_assert(sizeof(ProcessV1) == sizeof(nvmlProcessInfo_v1_t));
FIELD(ProcessV1, pid, nvmlProcessInfo_v1_t, pid);
FIELD(ProcessV1, memory, nvmlProcessInfo_v1_t, usedGpuMemory);

static_assert(sizeof(ProcessV2) == sizeof(nvmlProcessInfo_t));
static_assert(sizeof(ProcessV2) == sizeof(nvmlProcessInfo_v2_t));
FIELD(ProcessV2, pid, nvmlProcessInfo_t, pid);
FIELD(ProcessV2, memory, nvmlProcessInfo_t, usedGpuMemory);

static_assert(sizeof(ProcessSample) == sizeof(nvmlProcessUtilizationSample_t));
FIELD(ProcessSample, pid, nvmlProcessUtilizationSample_t, pid);
FIELD(ProcessSample, sm, nvmlProcessUtilizationSample_t, smUtil);

static_assert(GpmSupport{}.version == NVML_GPM_SUPPORT_VERSION);
FIELD(GpmSupport, supported, nvmlGpmSupport_t, isSupportedDevice);

static_assert(sizeof(GpmMetric) == sizeof(nvmlGpmMetric_t));
FIELD(GpmMetric, id, nvmlGpmMetric_t, metricId);
FIELD(GpmMetric, code, nvmlGpmMetric_t, nvmlReturn);
FIELD(GpmMetric, value, nvmlGpmMetric_t, value);

static_assert(GpmQuery{}.version == NVML_GPM_METRICS_GET_VERSION);
static_assert(sizeof(GpmQuery) >= sizeof(nvmlGpmMetricsGet_t));
static_assert(offsetof(GpmQuery, metrics) == offsetof(nvmlGpmMetricsGet_t, metrics));
FIELD(GpmQuery, count, nvmlGpmMetricsGet_t, numMetrics);
FIELD(GpmQuery, first, nvmlGpmMetricsGet_t, sample1);
FIELD(GpmQuery, second, nvmlGpmMetricsGet_t, sample2);

static_assert(kGpmAnyEngine == NVML_GPM_METRIC_GRAPHICS_UTIL);
static_assert(kGpmSm == NVML_GPM_METRIC_SM_UTIL);
static_assert(kGpmTensor == NVML_GPM_METRIC_ANY_TENSOR_UTIL);
static_assert(kGpmBandwidth == NVML_GPM_METRIC_DRAM_BW_UTIL);

static_assert(kNotSupported == NVML_ERROR_NOT_SUPPORTED);
static_assert(kNoPermission == NVML_ERROR_NO_PERMISSION);
static_assert(kNotFound == NVML_ERROR_NOT_FOUND);
static_assert(kInsufficientSize == NVML_ERROR_INSUFFICIENT_SIZE);
static_assert(kDriverNotLoaded == NVML_ERROR_DRIVER_NOT_LOADED);
static_assert(kFunctionNotFound == NVML_ERROR_FUNCTION_NOT_FOUND);
static_assert(kGpuIsLost == NVML_ERROR_GPU_IS_LOST);
static_assert(kResetRequired == NVML_ERROR_RESET_REQUIRED);
static_assert(kBlockedBySystem == NVML_ERROR_OPERATING_SYSTEM);
static_assert(kLibraryMismatch == NVML_ERROR_LIB_RM_VERSION_MISMATCH);
static_assert(kStructMismatch == NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
static_assert(kNotAvailable == static_cast<unsigned long long>(NVML_VALUE_NOT_AVAILABLE));
static_assert(kTextBytes >= NVML_DEVICE_UUID_V2_BUFFER_SIZE);
static_assert(kTextBytes >= NVML_DEVICE_NAME_V2_BUFFER_SIZE);

// The parameters, in the order in which library.cpp passes them.
#define TAKES(function, ...) \
  static_assert(std::is_same_v<decltype(function), nvmlReturn_t(__VA_ARGS__)>)

TAKES(nvmlDeviceGetCount_v2, unsigned*);
TAKES(nvmlDeviceGetHandleByIndex_v2, unsigned, nvmlDevice_t*);
TAKES(nvmlDeviceGetUUID, nvmlDevice_t, char*, unsigned);
TAKES(nvmlDeviceGetName, nvmlDevice_t, char*, unsigned);
TAKES(nvmlDeviceGetMinorNumber, nvmlDevice_t, unsigned*);
TAKES(nvmlDeviceGetMemoryInfo, nvmlDevice_t, nvmlMemory_t*);
TAKES(nvmlDeviceGetMemoryInfo_v2, nvmlDevice_t, nvmlMemory_v2_t*);
TAKES(nvmlDeviceGetUtilizationRates, nvmlDevice_t, nvmlUtilization_t*);
TAKES(nvmlDeviceGetPowerUsage, nvmlDevice_t, unsigned*);
TAKES(nvmlDeviceGetTotalEnergyConsumption, nvmlDevice_t, unsigned long long*);
TAKES(nvmlDeviceGetComputeRunningProcesses, nvmlDevice_t, unsigned*, nvmlProcessInfo_v1_t*);
TAKES(nvmlDeviceGetComputeRunningProcesses_v2, nvmlDevice_t, unsigned*, nvmlProcessInfo_v2_t*);
TAKES(nvmlDeviceGetComputeRunningProcesses_v3, nvmlDevice_t, unsigned*, nvmlProcessInfo_t*);
TAKES(nvmlDeviceGetGraphicsRunningProcesses_v3, nvmlDevice_t, unsigned*, nvmlProcessInfo_t*);
TAKES(nvmlDeviceGetMPSComputeRunningProcesses_v3, nvmlDevice_t, unsigned*, nvmlProcessInfo_t*);
TAKES(nvmlDeviceGetProcessUtilization, nvmlDevice_t, nvmlProcessUtilizationSample_t*, unsigned*,
      unsigned long long);
TAKES(nvmlDeviceGetMigMode, nvmlDevice_t, unsigned*, unsigned*);
TAKES(nvmlDeviceGetMaxMigDeviceCount, nvmlDevice_t, unsigned*);
TAKES(nvmlDeviceGetMigDeviceHandleByIndex, nvmlDevice_t, unsigned, nvmlDevice_t*);
TAKES(nvmlDeviceGetGpuInstanceId, nvmlDevice_t, unsigned*);
TAKES(nvmlGpmQueryDeviceSupport, nvmlDevice_t, nvmlGpmSupport_t*);
TAKES(nvmlGpmSampleAlloc, nvmlGpmSample_t*);
TAKES(nvmlGpmSampleGet, nvmlDevice_t, nvmlGpmSample_t);
TAKES(nvmlGpmMigSampleGet, nvmlDevice_t, unsigned, nvmlGpmSample_t);
TAKES(nvmlGpmMetricsGet, nvmlGpmMetricsGet_t*);
