#pragma once
#ifdef __cplusplus
extern "C" {
#endif
typedef struct sqfsd_error {
        int code;
        char *message;
} sqfsd_error;
#define SQFSD_ERROR_NULL ((sqfsd_error){ 0, 0 })
const char *sqfsd_error_message(const sqfsd_error *error);
void sqfsd_error_done(sqfsd_error *error);
#ifdef __cplusplus
}
#endif
