/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The kernel beside an image was built for that image, and may read no other kind. */

#include "job/repack.h"

int repack_suit_kernel(const JobRun *run,
                       Image *original,
                       const Wrapper *wrapper,
                       RepackPlan *plan,
                       _unused_ Error *error) {
        const ImageInfo *old = image_info(original), *new = image_info(plan->image);
        CodecId codec = plan->method == REPACK_COPY ? new->codec : plan->settings.codec.id;

        if (wrapper && wrapper_kind(wrapper, 0) &&
            ((codec ?: CODEC_GZIP) != old->codec || new->dialect.major != old->dialect.major ||
             new->dialect.big_endian != old->dialect.big_endian))
                report_note(
                        run->report, "other-format",
                        "the new image has another compressor or version than the old, which the device may not read",
                        run->request->input_name);
        return 0;
}
